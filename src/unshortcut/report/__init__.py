"""Results in words, as a page and on the terminal."""
