"""The runs that earlier releases wrote."""

from pathlib import Path

FIXTURES = Path(__file__).parent / "fixtures"
FORMAT_1, FORMAT_2 = FIXTURES / "format-1", FIXTURES / "format-2"
# Trained with `--augment` by 67cb0b0, so it has four models and their edited rows.
EDITED_ROWS = FIXTURES / "edited-rows"
