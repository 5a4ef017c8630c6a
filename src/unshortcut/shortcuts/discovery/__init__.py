"""Finding what nobody named, and sorting what was found into leaks, the task itself and suspects."""
