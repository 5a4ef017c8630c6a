"""What `train` does when it is not told."""

import json

import pandas as pd
import pytest
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import unshortcut
from unshortcut.core.options import DataOptions
from unshortcut.core.settings import ModelChoice
from unshortcut.models import new_classifier
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.tasks.inputs import Text
from unshortcut.tasks.loading import load_examples

pytestmark = pytest.mark.slow


def test_by_default_part_of_the_shortcut_is_removed_on_the_baselines_own_rows(run):
    assert (run.results.settings["method"], run.results.settings["strength"]) == ("hard-rows", 0.7)
    rows = pd.read_parquet(run.path / "rows.parquet")
    assert rows["trains_debiased"].equals(rows["split"] == "train")


@pytest.mark.parametrize(
    ("given", "expected"),
    [({"method": "poe"}, ("poe", 1)), ({"method": "focal"}, ("focal", 1)), ({"strength": 0}, ("hard-rows", 0))],
)
def test_a_published_method_has_its_full_strength_unless_told_otherwise(given, expected, tickets, options, tmp_path):
    brief = {"max_rows": 96, "max_steps": 1, "baseline": False}
    settings = unshortcut.train(tickets / "ordinary.csv", out=tmp_path, **options | brief | given).settings
    assert (settings["method"], settings["strength"]) == expected


def test_pairs_get_a_cross_encoder(tickets):
    def chosen(*inputs):
        examples = load_examples(tickets / "ordinary.csv", DataOptions(inputs=inputs, label="label"))
        return ShortcutConfig.of(examples).model.name

    assert chosen("message", "footer") == "cross-encoder/ms-marco-MiniLM-L6-v2"
    assert chosen("message") == "sentence-transformers/all-MiniLM-L6-v2"


def test_a_repeated_run_takes_what_is_left_open_from_its_settings(tickets, options, tmp_path):
    command = {name: options[name] for name in ("inputs", "label", "shortcuts", "device")}
    command |= {"data": tickets / "ordinary.csv", "max_rows": 96, "out": tmp_path}
    unusual = {"model": options["model"], "method": "poe", "strength": 0.4, "epochs": 1, "learning_rate": 2e-3}
    first = unshortcut.train(**command, **unusual)
    (tmp_path / "results.json").unlink()
    resumed = unshortcut.train(**command)
    assert (resumed.settings, resumed.tests) == (first.settings, first.tests)
    assert resumed.format == json.loads((tmp_path / "run.json").read_text())["format"] == 2

    for other in ({"method": "focal"}, {"max_rows": None}):
        with pytest.raises(unshortcut.InputError, match=next(iter(other))):
            unshortcut.train(**command | other)


def test_a_rerankers_score_is_not_taken_for_a_class(text_model, tmp_path):
    AutoModelForSequenceClassification.from_pretrained(
        text_model, num_labels=1, ignore_mismatched_sizes=True
    ).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(text_model).save_pretrained(tmp_path)
    classifier = new_classifier(ModelChoice(name=str(tmp_path)), Text(), ["LABEL_0", "LABEL_1"], seed=0)
    assert (classifier.has_new_head, classifier.head.out_features) == (True, 2)
