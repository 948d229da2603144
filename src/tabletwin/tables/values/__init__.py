"""Numbers and dates as people spell them, to values and back."""
