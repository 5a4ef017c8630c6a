"""Debiasing texts."""

from sections.cells import models_table, read


def fever_section():
    fever = read("fever")
    return f"""\
## Debiasing FEVER

`fever.py` runs the [README's command](../README.md#on-real-data): MiniLM, 10,000 rows, one epoch, the claim-only shortcut,
a uniform prior. Peak memory was {fever["peak_memory_gb"]:.1f} GB.

{models_table(fever)}

Debiasing gains on the symmetric set and costs on dev, where the shortcut still holds. Much of the gain over the baseline
is the class shares alone, and the free adjustment goes further than training does, at a higher cost.
"""
