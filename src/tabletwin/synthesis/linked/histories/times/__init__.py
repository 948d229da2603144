"""How many rows each parent has, and when."""
