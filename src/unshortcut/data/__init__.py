"""From what the user has to one validated table of examples."""
