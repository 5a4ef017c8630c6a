"""The command line, treating a tiny model as it would a large one: with sparse updates, and batches in parts."""

from unshortcut.cli import main
from unshortcut.training import optimisers, trainer

if __name__ == "__main__":
    optimisers._LEAST_ENTRIES, trainer._MOST_BYTES, trainer._BYTES_WORTH_A_PART = 0, 4e5, 1e4
    main()
