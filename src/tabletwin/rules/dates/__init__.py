"""Rules on dates and clock times, and on the numbers that are counted from them."""
