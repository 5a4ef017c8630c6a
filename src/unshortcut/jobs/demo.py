"""`demo`: the whole job, offline, on data with a planted shortcut."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from unshortcut import files
from unshortcut.data import made_up
from unshortcut.data.writing import write_table
from unshortcut.jobs.train import train
from unshortcut.models import tiny
from unshortcut.report.page import render
from unshortcut.results import Results
from unshortcut.runs import cache
from unshortcut.runs.folder import RunFolder
from unshortcut.settings import check_choice


def demo(kind: str, out: str | Path) -> Results:
    """Also leaves the data in the run's `data` folder, to try the other commands on."""
    check_choice("demo", kind, ["text", "images"])
    folder = RunFolder(out)
    folder.check_usable("train")
    frames, options, cue = _text() if kind == "text" else _images()
    about = f"This data is made up: {cue} was planted to give the label away, except in the shifted test set."
    tests = {name: frame for name, frame in frames.items() if name != "train"}
    results = train(frames["train"], tests=tests, out=out, **options)

    for name, frame in frames.items():
        write_table(folder.path / "data" / f"{name}.{'csv' if kind == 'text' else 'parquet'}", [frame])
    if about not in results.verdict.summary:
        results = replace(
            results, data="made-up data", verdict=replace(results.verdict, summary=[about, *results.verdict.summary])
        )
        folder.save_results(results, render(results))
    return results


def _text() -> tuple[dict[str, Any], dict[str, Any], str]:
    frames = {
        "train": made_up.tickets(4500, agreement=0.9, seed=0),
        "ordinary": made_up.tickets(1500, agreement=0.9, seed=1),
        "shifted": made_up.tickets(1500, agreement=0, seed=2),
    }
    model = cache.root() / "demo" / "tiny-bert"
    if not model.exists():
        with files.atomic(model) as scratch:
            tiny.save_text_model(scratch, [*frames["train"]["message"], *frames["train"]["footer"]])
    options = {
        "inputs": ["message", "footer"],
        "label": "label",
        "shortcuts": "only:footer",
        "model": model,
        "epochs": 3,
        "learning_rate": 1e-3,
    }
    return frames, options, "support tickets whose footer"


def _images() -> tuple[dict[str, Any], dict[str, Any], str]:
    frames = {
        "train": made_up.tinted_digits(slice(1300), agreement=0.75, seed=0, copies=3),
        "ordinary": made_up.tinted_digits(slice(1300, None), agreement=0.75, seed=1),
        "shifted": made_up.tinted_digits(slice(1300, None), agreement=0, seed=2),
    }
    model = cache.root() / "demo" / "tiny-resnet"
    if not model.exists():
        with files.atomic(model) as scratch:
            tiny.save_image_model(scratch)
    options = {
        "inputs": "image",
        "label": "label",
        "shortcuts": "border",
        "model": model,
        "texture_model": None,
        "epochs": 3,
        "learning_rate": 3e-3,
    }
    return frames, options, "scikit-learn's digits, whose tint"
