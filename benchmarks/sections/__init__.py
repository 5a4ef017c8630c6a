"""The parts of docs/results.md. Each function that `page.py` lists returns one, as Markdown."""
