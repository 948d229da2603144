"""Generators that need PyTorch, which the `neural` extra installs."""
