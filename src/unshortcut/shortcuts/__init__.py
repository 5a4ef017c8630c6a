"""Models that see only a shortcut. Each kind is one file and one line here, and is imported when it is first used."""

from importlib import import_module

from unshortcut.settings import check_choice
from unshortcut.shortcuts.base import Context, ShortcutModel
from unshortcut.shortcuts.spec import Shortcut

# For each kind, the values of its `model` option. The first is the default.
KINDS = {
    "only": {"ngram": "only.Ngrams", "maxpool": "encoders.MaxPooled", "lstm": "encoders.Lstm"},
    "overlap": {"bins": "overlap.Overlap", "mlp": "overlap_vectors.OverlapWithVectors"},
    "length": {"bins": "length.Length"},
    "words": {"list": "word_list.WordList"},
    "column": {"bins": "metadata.Column"},
    "order": {"bins": "metadata.RowOrder"},
    "shallow": {"main": "shallow.Shallow"},
    "file": {"given": "given.Given"},
    "texture": {"early": "texture.EarlyTexture", "bagnet": "bagnet.BagNetTexture"},
    "colour": {"histogram": "appearance.Colour"},
    "border": {"histogram": "appearance.Border"},
    "size": {"bins": "appearance.Size"},
    "brightness": {"bins": "appearance.Brightness"},
}


def build(spec: str | Shortcut, context: Context) -> ShortcutModel:
    spec = Shortcut.parse(spec)
    check_choice("kind of shortcut", spec.kind, list(KINDS))
    models = KINDS[spec.kind]
    model = spec.options.get("model", next(iter(models)))
    check_choice(f"model for `{spec.kind}`", model, list(models))
    module, name = models[model].split(".")
    return getattr(import_module(f"{__name__}.{module}"), name)(spec, context)
