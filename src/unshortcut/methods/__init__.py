"""Debiasing recipes. Each is one file and one line here."""

from importlib import import_module
from typing import Any

from unshortcut.settings import check_choice

DEFAULT_METHOD = "hard-rows"
METHODS = {
    "hard-rows": "hard_rows.HardRows",
    "poe": "poe.ProductOfExperts",
    "drift": "poe.ProductOfExperts",
    "inverse-reweight": "reweighting.InverseReweight",
    "learned-mixin": "learned_mixin.LearnedMixin",
    "example-reweight": "reweighting.ExampleReweight",
    "focal": "reweighting.DebiasedFocal",
    "confidence-regularisation": "confidence.ConfidenceRegularisation",
    "jtt": "jtt.JustTrainTwice",
    "group-dro": "group_dro.GroupDro",
    "dfr": "dfr.DeepFeatureReweighting",
}


def find_method(name: str) -> Any:
    check_choice("method", name, list(METHODS))
    module, recipe = METHODS[name].split(".")
    return getattr(import_module(f"{__name__}.{module}"), recipe)
