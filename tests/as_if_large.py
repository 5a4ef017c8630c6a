"""The command line, treating a tiny model as it would a large one: with sparse updates, and batches in parts."""

from unshortcut.cli import main
from unshortcut.training import parts, sparse

if __name__ == "__main__":
    sparse._LEAST_ENTRIES, parts._MOST_BYTES, parts._BYTES_WORTH_A_PART = 0, 4e5, 1e4
    main()
