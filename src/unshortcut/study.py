"""Blind human studies. These are the twins of `unshortcut study build` and `tally`."""

from unshortcut.studies.jobs import build, tally
from unshortcut.studies.results import Study, Tally

__all__ = ["Study", "Tally", "build", "tally"]
