"""`demo`: the whole job, offline, on data with a planted shortcut."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from unshortcut.core.console import command_line
from unshortcut.core.flags import check_choice
from unshortcut.core.results import Results
from unshortcut.core.results.base import Verdict
from unshortcut.data import made_up
from unshortcut.data.writing import write_table
from unshortcut.jobs.train import train
from unshortcut.models import tiny
from unshortcut.report.page import render
from unshortcut.report.verdict import verdict_on
from unshortcut.runs import cache
from unshortcut.runs.folder import RunFolder

Prepared = tuple[dict[str, pd.DataFrame], dict[str, Any], str]
"""The files by name, the options for `train`, and what the data is."""


def demo(kind: str, out: str | Path) -> Results:
    """Also leaves the data in the run's `data` folder, to try the other commands on."""
    check_choice("demo", kind, list(_KINDS))
    folder = RunFolder.for_writing(out, "train")
    frames, options, about = _KINDS[kind].prepare()
    tests = {name: frame for name, frame in frames.items() if name != "train"}
    # One label among several is too little for the audit to see that the shortcut fails there.
    challenges = {"shifted": tests.pop("shifted")} if kind == "labels" else None
    results = train(frames["train"], tests=tests, challenges=challenges, out=out, **options)

    paths = {name: folder.path / "data" / f"{name}.{_KINDS[kind].suffix}" for name in frames}
    for name, frame in frames.items():
        write_table(paths[name], [frame])
    predict = ["predict", folder.path, paths["shifted"], "--out", folder.path / "predictions.csv"]
    results = replace(results, data="made-up data", command=command_line(predict))
    verdict = verdict_on(results)
    sections = {
        "The data": [f"It is made up: {about}. That holds in the test set `ordinary`, but not in `shifted`."],
        **verdict.sections,
    }
    results = replace(results, verdict=Verdict.of(verdict.headline, sections, verdict.warnings, verdict.next_step))
    folder.save_results(results, render(results))
    return results


def _text() -> Prepared:
    def tickets(rows: int, **planted: Any) -> pd.DataFrame:
        frame = made_up.tickets(rows, **planted).drop_duplicates("message")
        return frame.assign(text=frame["message"] + " " + frame["footer"]).set_index("message")[["text", "label"]]

    frames = _without_repeats(tickets, 4500)
    options = {"inputs": "text", "label": "label", "shortcuts": "words:office,phone,laptop", "epochs": 3}
    about = "support tickets in which the last word was planted to give the topic away"
    return frames, options | _tiny_model("tickets-bert", frames["train"]["text"]), about


def _preferences() -> Prepared:
    frames = _without_repeats(lambda rows, **planted: _by("prompt", made_up.replies(rows, **planted)), 1500)
    options = {"inputs": "prompt", "chosen": "chosen", "rejected": "rejected", "shortcuts": "length", "epochs": 2}
    about = "replies to support tickets, of which the chosen one was padded with pleasantries"
    return frames, options | _tiny_model("replies-bert", frames["train"].to_numpy().ravel()), about


def _labels() -> Prepared:
    frames = _without_repeats(lambda rows, **planted: _by("text", made_up.tagged_tickets(rows, **planted)), 3000)
    options = {"inputs": "text", "label": "labels", "shortcuts": "words:office", "learning_rate": 3e-3}
    about = "support tickets with several topics each, in which the last word was planted to give one of them away"
    return frames, _tiny_model("tagged-bert", frames["train"]["text"]) | options, about


def _by(column: str, frame: pd.DataFrame) -> pd.DataFrame:
    return frame.drop_duplicates(column).set_index(column, drop=False)


def _without_repeats(make: Callable[..., pd.DataFrame], rows: int) -> dict[str, pd.DataFrame]:
    """A few rows come out with the same index. Spare ones take their place, so that no test row was trained on."""
    frames, seen = {}, set[str]()
    for seed, (name, size, agreement) in enumerate(
        [("train", rows, 0.9), ("ordinary", rows // 3, 0.9), ("shifted", rows // 3, 0)]
    ):
        frame = make(size + 100, agreement=agreement, seed=seed)
        frame = frame[~frame.index.isin(seen)].head(size)
        seen.update(frame.index)
        frames[name] = frame.reset_index(drop=True)
    return frames


def _tiny_model(name: str, texts: Iterable[str]) -> dict[str, Any]:
    model = cache.cached_folder(cache.root() / "demo" / name, lambda path: tiny.save_text_model(path, texts))
    return {"model": model, "learning_rate": 1e-3}


def _images() -> Prepared:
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


class _Kind(NamedTuple):
    prepare: Callable[[], Prepared]
    suffix: str


_KINDS = {
    "text": _Kind(_text, "csv"),
    "images": _Kind(_images, "parquet"),
    "preferences": _Kind(_preferences, "jsonl"),
    "labels": _Kind(_labels, "jsonl"),
}
