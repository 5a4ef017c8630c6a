"""The kinds of shortcut model. `shortcuts.KINDS` names them, and imports each when it is first used."""
