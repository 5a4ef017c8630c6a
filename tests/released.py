"""The runs that earlier releases wrote."""

from pathlib import Path

FIXTURES = Path(__file__).parent / "fixtures"
FORMAT_1, FORMAT_2 = FIXTURES / "format-1", FIXTURES / "format-2"
