"""The kinds of input. Each is one file and one line here."""

from unshortcut.modalities.base import Modality
from unshortcut.modalities.choices import WithChoices
from unshortcut.modalities.pictures import Pictures
from unshortcut.modalities.text import Text

# The first that recognises a column is its modality, and any column can be text.
MODALITIES: dict[str, type[Modality]] = {each.name: each for each in (WithChoices, Pictures, Text)}
