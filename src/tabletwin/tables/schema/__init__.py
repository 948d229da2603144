"""What each column is: its kind, how that is inferred, and the schema file."""
