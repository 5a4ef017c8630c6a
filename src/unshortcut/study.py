"""Blind human studies. These are the twins of `unshortcut study build` and `tally`."""

from unshortcut.jobs.study import build, tally
from unshortcut.results.studies import Study, Tally

__all__ = ["Study", "Tally", "build", "tally"]
