"""The verdict as Markdown, for a pull request. The user's own text stands only within code spans."""

from unshortcut.core.console import printable
from unshortcut.core.errors import code
from unshortcut.core.results import StressResults
from unshortcut.core.results.base import Shown
from unshortcut.report.tables import of_edits


def as_markdown(results: Shown) -> str:
    verdict = results.verdict
    blocks = [f"## {verdict.headline}"]
    if isinstance(results, StressResults):
        table = of_edits(results.edits)
        rows = [table.headers, ["---"] * len(table.headers)]
        for row in table.rows:
            cells = zip(table.headers, row, strict=True)
            rows.append([code(cell) if cell and header in ("edit", "worst") else cell for header, cell in cells])
        blocks.append("\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows))
    for heading, sentences in verdict.sections.items():
        blocks += [f"**{heading}**", "\n".join(f"- {sentence}" for sentence in sentences)]
    blocks += [f"**Warning:** {caveat.text}" for caveat in verdict.warnings]
    return printable("\n\n".join(blocks)) + "\n"
