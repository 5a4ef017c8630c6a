"""Models that see only a shortcut. Each kind is one file and one line here, and is imported when it is first used."""

from pkgutil import resolve_name
from typing import NamedTuple

from unshortcut.core.errors import InputError
from unshortcut.core.flags import check_choice
from unshortcut.core.spec import Shortcut
from unshortcut.shortcuts.base import ShortcutConfig, ShortcutModel
from unshortcut.tasks.features import require
from unshortcut.tasks.inputs import Modality, Pictures, Text, WithChoices


class Kind(NamedTuple):
    """A `modality` of None means any. `models` are the values of its `model` option. The first is the default."""

    modality: type[Modality] | None
    sees: str
    models: dict[str, str]


KINDS = {
    "only": Kind(
        Text, "this input alone", {"ngram": "texts:Ngrams", "maxpool": "networks:MaxPooled", "lstm": "networks:Lstm"}
    ),
    "overlap": Kind(
        Text, "the words that the texts share", {"bins": "texts:Overlap", "mlp": "networks:OverlapWithVectors"}
    ),
    "length": Kind(Text, "the length of the text", {"bins": "texts:Length"}),
    "words": Kind(Text, "which of these words occur", {"list": "word_lists:WordList"}),
    "pattern": Kind(Text, "what matches this pattern", {"words": "pattern:Pattern"}),
    "identity": Kind(Text, "words for groups of people", {"list": "word_lists:IdentityTerms"}),
    "style": Kind(Text, "how the text is written", {"pattern": "style:Style"}),
    "format": Kind(Text, "lists, bold type and emoji", {"pattern": "style:Formatting"}),
    "position": Kind(WithChoices, "the choice's place", {"bins": "choices:Position"}),
    "column": Kind(None, "this column alone", {"bins": "metadata:Column"}),
    "order": Kind(None, "the row's place in the file", {"bins": "metadata:RowOrder"}),
    "shallow": Kind(None, "what a barely trained model picks up", {"main": "shallow:Shallow"}),
    "unknown": Kind(None, "what most rows of a class have in common", {"means": "unknown:NearestMean"}),
    "file": Kind(None, "the probabilities in this file", {"given": "file:Given"}),
    "texture": Kind(
        Pictures, "the picture's texture", {"early": "texture:EarlyTexture", "bagnet": "texture:BagNetTexture"}
    ),
    "colour": Kind(Pictures, "the picture's colours", {"histogram": "pictures:Colour"}),
    "border": Kind(Pictures, "the picture's border", {"histogram": "pictures:Border"}),
    "size": Kind(Pictures, "the picture's size", {"bins": "pictures:Size"}),
    "brightness": Kind(Pictures, "the picture's brightness", {"bins": "pictures:Brightness"}),
}


# Where a kind reads choices in a way of its own.
_AMONG_CHOICES = {
    "texts:Length": "choices:ChoiceLength",
    "texts:Overlap": "choices:ChoiceOverlap",
    "file:Given": "file:GivenForChoices",
    "unknown:NearestMean": "unknown:NearestChoice",
}
# A model for one class a row is lent to the other tasks by these.
_ADAPTERS = {"choice": "choices:OverChoices", "many_of": "labels:ForEachLabel"}


def suits(kind: str, modality: Modality) -> bool:
    return isinstance(modality, KINDS[kind].modality or Modality)


def build(spec: str | Shortcut, config: ShortcutConfig) -> ShortcutModel:
    spec, modality = Shortcut.parse(spec), config.schema.modality
    check_choice("kind of shortcut", spec.kind, list(KINDS))
    kind = KINDS[spec.kind]
    if kind.modality and not suits(spec.kind, modality):
        raise InputError(f"The shortcut `{spec}` is for {kind.modality.name} input, and this is {modality.name}.")
    model = spec.options.get("model", next(iter(kind.models)))
    check_choice(f"model for `{spec.kind}`", model, list(kind.models))
    if "against-rest" in spec.options:
        require("+against-rest", config.schema)
    path, task = kind.models[model], config.schema.target.name
    if task == "choice":
        path = _AMONG_CHOICES.get(path, path)
    reader = resolve_name(f"{__name__}.kinds.{path}")
    if task in reader.tasks:
        return reader(spec, config)
    return resolve_name(f"{__name__}.{_ADAPTERS[task]}")(reader, spec, config)
