"""The papers' settings can be given, and the commands for their tables are whole."""

import json
import shutil
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import toys
from released import FORMAT_1
from safetensors.numpy import load_file
from typer.core import TyperCommand

import unshortcut
from unshortcut import losses
from unshortcut.shortcuts.kinds import shallow

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def recipes():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
        yield import_module("recipes")
    for name in ("recipes", "common", "store"):
        sys.modules.pop(name, None)


def test_every_command_of_every_table_parses(recipes, cli, monkeypatch, tmp_path):
    parsed = []
    monkeypatch.setattr(TyperCommand, "invoke", lambda _, context: parsed.append(context.params))
    for table, commands in recipes.TABLES.items():
        # The arms of a table of MoCaD differ only in their values, so the last stands for all.
        for command in list(commands.values())[-1 if "mocad" in table else 0 :]:
            cli(*recipes.words_of(command, tmp_path, tmp_path, table))
    assert [(each["method"], each["epochs"]) for each in parsed[:2]] == [("learned-mixin", 3), ("drift", 6)]


def test_the_nine_classes_are_taken_by_their_place_among_imagenets_folders(recipes, tmp_path):
    for number in range(1000):
        (tmp_path / "imagenet" / "train" / f"n{number:08}").mkdir(parents=True)
    for part, number in [("train", 30), ("train", 29), ("val", 285), ("a", 306), ("a", 999)]:
        (folder := tmp_path / "imagenet" / part / f"n{number:08}").mkdir(parents=True, exist_ok=True)
        (folder / "a.JPEG").touch()
    recipes.list_nine_classes(tmp_path, tmp_path)
    labels = [pd.read_csv(tmp_path / f"nine-{part}.csv")["label"].tolist() for part in ("train", "val", "a")]
    assert labels == [["frog"], ["cat"], ["insect"]]


def test_a_tables_figures_are_read_from_the_results(recipes):
    results = json.loads((FORMAT_1 / "text" / "results.json").read_text())
    name, test = next(iter(results["tests"].items()))
    assert recipes.figures(results)[f"{name} accuracy, debiased"] == test["models"]["debiased"]["accuracy"]["value"]


def test_shallow_follows_the_learning_rate(tickets, options, tmp_path, monkeypatch):
    def stop(*arguments):
        raise StopIteration(arguments[-1].learning_rate)

    def rate():
        with pytest.raises(StopIteration) as stopped:
            unshortcut.train(tickets / "ordinary.csv", out=tmp_path, **options | {"shortcuts": "shallow+rows=31"})
        return stopped.value.value

    monkeypatch.setattr(shallow, "train_plainly", stop)
    assert rate() == options["learning_rate"]


def test_a_large_dirichlet_penalty_leaves_the_calibrator_diagonal(cli, tickets, flags, tmp_path):
    def mixing(penalty):
        brief = [*flags, "--shortcut", "only:footer", "--max-steps", 1, "--no-baseline", "--out", tmp_path / penalty]
        cli("train", tickets / "ordinary.csv", *brief, "--dirichlet-penalty", penalty)
        maps = load_file(tmp_path / penalty / "shortcuts.safetensors")["coef"]
        return np.abs(maps * (1 - np.eye(maps.shape[1]))).max()

    assert mixing("1000") < 0.01 < mixing("0")


def test_a_run_is_the_critic_and_the_gumbel_temperature_reaches_the_samples(cli, tmp_path, monkeypatch):
    toys.pairs(60).to_csv(data := tmp_path / "pairs.csv", index=False)
    bart, roberta = (toys.save_model(tmp_path / kind, kind) for kind in ("bart", "roberta"))
    critic = tmp_path / "classifier"
    unshortcut.train(data, shortcuts="length", model=roberta, max_steps=1, baseline=False, out=critic)
    relax, seen = losses.gumbel_softmax, []
    monkeypatch.setattr(losses, "gumbel_softmax", lambda *given, **how: seen.append(how) or relax(*given, **how))

    brief = ["--model", bart, "--judge", roberta, "--max-steps", 1, "--warm-up", 0, "--beams", 1, "--judged-inputs", 2]
    command = ["generator", "train", data, *brief, "--critic", critic, "--out", tmp_path / "run"]
    assert "is for --method explicit with" in cli(*command, "--gumbel-temperature", 0.5, code=2)
    assert "must be above 0" in cli(*command, "--estimator", "gumbel", "--gumbel-temperature", 0, code=2)
    cli(*command, "--estimator", "gumbel", "--gumbel-temperature", 0.5)
    assert [how["temperature"] for how in seen] == [0.5]
    theirs, ours = (load_file(each / "model.safetensors") for each in (critic / "model", tmp_path / "run" / "critic"))
    np.testing.assert_equal(ours, theirs)

    shutil.rmtree(critic / "model")
    assert "has no model yet" in cli(*command, code=2)
