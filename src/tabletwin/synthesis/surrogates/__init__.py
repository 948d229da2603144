"""Surrogates for the columns that are never learned: identifiers and free text."""
