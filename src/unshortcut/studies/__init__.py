"""Blind human studies: choosing the items, the rating pages, and the tally."""
