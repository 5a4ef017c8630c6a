"""Training a generator of text, judging it, and augmenting a file with it."""
