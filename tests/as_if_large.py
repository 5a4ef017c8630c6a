"""The command line, treating a tiny model as it would a large one: with sparse updates, and batches in parts."""

from unshortcut.cli import main
from unshortcut.training.optimisers import _LEAST_ENTRIES
from unshortcut.training.trainer import _BYTES_WORTH_A_PART, _MOST_BYTES

if __name__ == "__main__":
    _LEAST_ENTRIES, _MOST_BYTES, _BYTES_WORTH_A_PART = 0, 4e5, 1e4
    main()
