"""One reader for each file format. Each yields the table in chunks, indexed by line or row number."""
