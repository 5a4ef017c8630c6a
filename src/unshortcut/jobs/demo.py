"""`demo`: the whole job, offline, on data with a planted shortcut."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from unshortcut.data import made_up
from unshortcut.data.writing import write_table
from unshortcut.flags import check_choice
from unshortcut.jobs.train import train
from unshortcut.models import tiny
from unshortcut.report.page import render
from unshortcut.report.verdict import verdict_on
from unshortcut.results import Results
from unshortcut.results.shown import Verdict
from unshortcut.runs import cache
from unshortcut.runs.folder import RunFolder


def demo(kind: str, out: str | Path) -> Results:
    """Also leaves the data in the run's `data` folder, to try the other commands on."""
    check_choice("demo", kind, ["text", "images"])
    folder = RunFolder.for_writing(out, "train")
    frames, options, about = _text() if kind == "text" else _images()
    tests = {name: frame for name, frame in frames.items() if name != "train"}
    results = train(frames["train"], tests=tests, out=out, **options)

    paths = {name: folder.path / "data" / f"{name}.{'csv' if kind == 'text' else 'parquet'}" for name in frames}
    for name, frame in frames.items():
        write_table(paths[name], [frame])
    predict = ["predict", str(folder.path), str(paths["shifted"]), "--out", str(folder.path / "predictions.csv")]
    results = replace(results, data="made-up data", command=shlex.join(["unshortcut", *predict]))
    verdict = verdict_on(results)
    sections = {
        "The data": [f"It is made up: {about}. That holds in the test set `ordinary`, but not in `shifted`."],
        **verdict.sections,
    }
    results = replace(results, verdict=Verdict.of(verdict.headline, sections, verdict.warnings, verdict.next_step))
    folder.save_results(results, render(results))
    return results


def _text() -> tuple[dict[str, Any], dict[str, Any], str]:
    frames = {}
    seen: set[str] = set()
    for seed, (name, rows, agreement) in enumerate(
        [("train", 4500, 0.9), ("ordinary", 1500, 0.9), ("shifted", 1500, 0)]
    ):
        # A few tickets come out alike. Spare ones take their place, so that no test row was trained on.
        tickets = made_up.tickets(rows + 100, agreement=agreement, seed=seed).drop_duplicates("message")
        tickets = tickets[~tickets["message"].isin(seen)].head(rows)
        seen.update(tickets["message"])
        frames[name] = tickets.assign(text=tickets["message"] + " " + tickets["footer"])[["text", "label"]]
    texts = frames["train"]["text"]
    model = cache.cached_folder(cache.root() / "demo" / "tickets-bert", lambda path: tiny.save_text_model(path, texts))
    options = {
        "inputs": "text",
        "label": "label",
        "shortcuts": "words:office,phone,laptop",
        "model": model,
        "epochs": 3,
        "learning_rate": 1e-3,
    }
    return frames, options, "support tickets in which the last word was planted to give the topic away"


def _images() -> tuple[dict[str, Any], dict[str, Any], str]:
    frames = {
        "train": made_up.tinted_digits(slice(1300), agreement=0.75, seed=0, copies=3),
        "ordinary": made_up.tinted_digits(slice(1300, None), agreement=0.75, seed=1),
        "shifted": made_up.tinted_digits(slice(1300, None), agreement=0, seed=2),
    }
    model = cache.cached_folder(cache.root() / "demo" / "tiny-resnet", tiny.save_image_model)
    options = {
        "inputs": "image",
        "label": "label",
        "shortcuts": "border",
        "model": model,
        "texture_model": None,
        "epochs": 3,
        "learning_rate": 3e-3,
    }
    return frames, options, "scikit-learn's digits, with a tint that was planted to give the digit away"
