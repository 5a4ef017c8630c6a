"""A longer answer has more of everything: lists, names, words of the prompt. So length makes other cues look strong."""

from collections.abc import Sequence

import numpy as np

from unshortcut.calibration.base import FLOOR
from unshortcut.labelled.examples import Examples
from unshortcut.shortcuts.probing import Probed
from unshortcut.shortcuts.rescaling import rescale

_SHARE_OF_ITS_OWN = 1 / 3


def behind_length(ranked: Sequence[Probed], data: Examples) -> list[Probed]:
    """Among choices, suspects that add little to a suspect `length` are said to, and come after the other suspects."""
    suspects = [each for each in ranked if each.result.role == "suspect"]
    length = next((each for each in suspects if each.model.spec.kind == "length"), None)
    if length is None or not data.schema.layout.choices:
        return list(ranked)
    alone, own, echoes = _bits([length], data), [], []
    for each in suspects:
        if each is length or _bits([length, each], data) - alone >= _SHARE_OF_ITS_OWN * _bits([each], data):
            own.append(each)
        else:
            echoes.append(each.with_result(why="Most of what it says comes from length."))
    return [*own, *echoes, *ranked[len(suspects) :]]


def _bits(together: Sequence[Probed], data: Examples) -> float:
    joint, _ = rescale([each.raw for each in together], data.target, np.zeros(len(data)))
    return float(np.log2(data.target.lift(joint).clip(min=FLOOR)).mean())
