"""CMLE: generators of texts and captions, their objectives, and their critics."""
