"""What the commands do. Each job reads top to bottom as its recipe."""
