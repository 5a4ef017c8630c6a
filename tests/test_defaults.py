"""What `train` does when it is not told, now and for runs that earlier releases started."""

import json

import pandas as pd
import pytest
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import unshortcut
from unshortcut.jobs import defaults
from unshortcut.jobs.options import TrainOptions
from unshortcut.labelled.loading import load_examples
from unshortcut.modalities import Text
from unshortcut.models import new_classifier
from unshortcut.options import DataOptions
from unshortcut.settings import ModelChoice
from unshortcut.shortcuts.base import ShortcutConfig


def test_by_default_part_of_the_shortcut_is_removed_on_the_baselines_own_rows(run):
    assert (run.results.settings["method"], run.results.settings["strength"]) == ("hard-rows", 0.7)
    rows = pd.read_parquet(run.path / "rows.parquet")
    assert rows["trains_debiased"].equals(rows["split"] == "train")


@pytest.mark.parametrize(
    ("given", "expected"),
    [(("poe", None), ("poe", 1)), (("focal", None), ("focal", 1)), ((None, 0), ("hard-rows", 0))],
)
def test_a_published_method_has_its_full_strength_unless_told_otherwise(given, expected):
    assert defaults.method_and_strength(defaults.EDITION, *given) == expected


def test_pairs_get_a_cross_encoder_unless_an_earlier_release_started_the_run(tickets):
    def chosen(edition, *inputs):
        examples = load_examples(tickets / "ordinary.csv", DataOptions(inputs=inputs, label="label"))
        options = defaults.with_main_model(TrainOptions(None, out="run"), examples.schema.modality, edition)
        return ShortcutConfig.of(examples, options).model.name

    assert chosen(defaults.EDITION, "message", "footer") == "cross-encoder/ms-marco-MiniLM-L6-v2"
    assert (
        chosen(defaults.EDITION, "message")
        == chosen(1, "message", "footer")
        == "sentence-transformers/all-MiniLM-L6-v2"
    )


def test_the_command_that_started_a_run_under_earlier_defaults_still_finishes_it(tickets, options, tmp_path):
    command = options | {"data": tickets / "ordinary.csv", "max_rows": 96, "epochs": 1, "out": tmp_path}
    first = unshortcut.train(**command, method="poe")
    with pytest.raises(unshortcut.InputError, match="method poe, not hard-rows"):
        unshortcut.train(**command)

    manifest = json.loads((tmp_path / "run.json").read_text())
    del manifest["defaults"]
    (tmp_path / "run.json").write_text(json.dumps(manifest))
    (tmp_path / "results.json").unlink()
    resumed = unshortcut.train(**command)
    assert (resumed.settings, resumed.tests) == (first.settings, first.tests)


def test_a_rerankers_score_is_not_taken_for_a_class(text_model, tmp_path):
    AutoModelForSequenceClassification.from_pretrained(
        text_model, num_labels=1, ignore_mismatched_sizes=True
    ).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(text_model).save_pretrained(tmp_path)
    classifier = new_classifier(ModelChoice(name=str(tmp_path)), Text(), ["LABEL_0", "LABEL_1"], seed=0)
    assert (classifier.has_new_head, classifier.head.out_features) == (True, 2)
