"""From what the user has to tables, and back to files."""
