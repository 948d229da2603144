"""What linear models and a small network expect of a number."""
