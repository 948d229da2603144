"""Each kind of file, frame and database, in and out."""
