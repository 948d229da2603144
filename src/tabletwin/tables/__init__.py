"""One reading of a table: files and frames in and out, the schema, the encoded form."""
