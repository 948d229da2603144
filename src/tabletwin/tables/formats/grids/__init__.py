"""Finding the table in a grid of text, as a text file or a sheet holds it."""
