"""Recognising the columns that identify a person, by their values."""
