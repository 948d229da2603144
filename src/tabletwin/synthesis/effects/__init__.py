"""Keeping the real table's effects, by choosing among more rows than are wanted."""
