"""`length`, `position` and `overlap` among choices. They read rows that have one choice each."""

import numpy as np
import pandas as pd
from scipy import sparse

from unshortcut.core.errors import InputError
from unshortcut.core.spec import Shortcut
from unshortcut.data.choices import CHOICES, LETTERS
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.shortcuts.indicators import Indicators
from unshortcut.shortcuts.kinds.texts import Overlap
from unshortcut.shortcuts.linear import OnIndicators
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.questions import PLACE

_LOGARITHM = "logarithm of the characters"


class ChoiceLength(OnIndicators):
    """A function of one choice's own length, so that subtracting it from a score is a length penalty."""

    usage = "length"
    argument_counts = range(2)
    inverse_penalty = 0.002

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(map(self.input_named, self.spec.args)) or (CHOICES,)

    def indicators(self, data: Examples, *, fitting: bool) -> Indicators:
        return Indicators.ranges("characters", _lengths(data).to_numpy(), self.arrays)

    def features(self, data: Examples, *, fitting: bool) -> Indicators:
        """The logarithm gives the trend, and is scaled up so that the penalty spares it. The ranges bend it."""
        trend = sparse.csr_array(30 * np.log1p(_lengths(data).to_numpy(dtype=np.float32))[:, None])
        ranges = super().features(data, fitting=fitting)
        assert ranges is not None
        return Indicators.join([Indicators(trend, [_LOGARITHM]), ranges])

    def shown(self, data: Examples) -> Indicators:
        """The cues that a person would look for."""
        lengths = _lengths(data)
        ends = {"the longest choice": "max", "the shortest choice": "min"}
        is_at = {name: lengths == lengths.groupby(level=0).transform(end) for name, end in ends.items()}
        return Indicators.flags({name: flags.to_numpy() for name, flags in is_at.items()})


class ChoiceOverlap(Overlap):
    """By default between the choice and the last text before it."""

    def __init__(self, spec: Shortcut, config: ShortcutConfig) -> None:
        if not spec.args and len(config.schema.inputs) > 2:
            spec = Shortcut(spec.kind, *config.schema.inputs[-2:], **spec.options)
        super().__init__(spec, config)


class Position(OnIndicators):
    def __init__(self, spec: Shortcut, config: ShortcutConfig) -> None:
        super().__init__(spec, config)
        if config.schema.layout.ranked:
            raise InputError("The chosen answer's place is hidden from every model, so `position` says nothing here.")

    @property
    def columns(self) -> tuple[str, ...]:
        return (CHOICES,)

    def indicators(self, data: Examples, *, fitting: bool) -> Indicators:
        return Indicators.categories([f"choice {LETTERS[place]}" for place in data.frame[PLACE]])


def _lengths(data: Examples) -> pd.Series:
    return data.frame[CHOICES].map(len)
