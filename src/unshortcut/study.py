"""Blind human studies. These are the twins of `unshortcut study build` and `tally`."""

from unshortcut.rating.jobs import build, tally
from unshortcut.rating.results import Study, Tally

__all__ = ["Study", "Tally", "build", "tally"]
