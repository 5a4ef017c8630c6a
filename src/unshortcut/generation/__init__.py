"""CMLE: generators of texts and captions, their objectives, and their critics."""

from pathlib import Path

TEMPLATES = Path(__file__).parent / "templates"
