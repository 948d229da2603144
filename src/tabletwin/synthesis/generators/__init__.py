"""The generators. Each learns encoded, protected rows, and draws more."""
