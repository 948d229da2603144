"""Finding whose each row is, from the structure of the values. A heading is only a hint."""
