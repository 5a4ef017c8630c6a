"""One reader for each file format. Each gives the table, whole or in parts, indexed by line or row number."""
