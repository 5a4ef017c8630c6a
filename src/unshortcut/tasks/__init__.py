"""A table as labelled rows: which columns are which, the rows as checked, and dividing them."""
