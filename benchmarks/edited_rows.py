"""`train --augment` on FEVER and SNLI: what edited rows do for a classifier, and how good those rows are."""

from functools import cache, partial

import numpy as np
import pandas as pd
import torch
from common import SEEDS, SMALL_RERANKER, main, tested_on, trained
from headlines import each_model

from unshortcut.core.console import hidden_progress
from unshortcut.core.options import DEFAULT_FILLER, DataOptions
from unshortcut.generation.editing import Editor, Filler
from unshortcut.generation.new_rows import NewRows
from unshortcut.generation.texts.readers import load_reader, read_pairs
from unshortcut.tasks.loading import load_examples

NLI_MODEL, LARGE_NLI_MODEL = "cross-encoder/nli-MiniLM2-L6-H768", "facebook/bart-large-mnli"
REAL_ROWS = 3000
# A judge reads all that was made from so many of the real rows.
JUDGED_SOURCES, JUDGED_BY_THE_LARGE = 250, 80
NLI, AS_NLI = ["contradiction", "entailment", "neutral"], {"refutes": "contradiction", "supports": "entailment"}
# The text that has the shortcut, and the one that is edited.
COLUMNS = {"fever": ("claim", "evidence"), "snli": ("hypothesis", "premise")}
SMALL = ["--model", SMALL_RERANKER, "--learning-rate", 2e-4]
# The data, how many of its rows, and the model.
RUNS = {
    "fever": ("fever", REAL_ROWS, [*SMALL, *SEEDS]),
    "snli": ("snli", REAL_ROWS, SMALL),
    "fever-deeper": ("fever", 1600, []),
}
CPU = torch.device("cpu")


def tests_of(folders, data):
    """FEVER's first 3,000 shuffled dev rows, and SNLI's dev file, are for choosing settings."""
    if data == "fever":
        ordinary = folders.sampled("fever/dev", 2000, skip=3000)
        return {"ordinary": ordinary, "challenge": folders.whole("fever/symmetric_v1")}
    return {"ordinary": folders.sampled("snli/test", 3000), "challenge": folders.whole("snli/test_hard")}


def run_of(folders, name):
    """Trains it, or finds it trained."""
    (data, real_rows, options), run = RUNS[name], folders.runs / f"edited-{name}"
    rows = [folders.sampled(f"{data}/train", real_rows), "--valid", folders.sampled(f"{data}/dev", 300, skip=2000)]
    kept, edited = COLUMNS[data]
    cure = ["--shortcut", f"only:{kept}", "--method", "poe", "--prior", "uniform", "--augment", edited]
    schedule = ["--epochs", 2, "--no-dropout", *options]
    return run, trained(*rows, *cure, *schedule, *tested_on(**tests_of(folders, data)), "--out", run)


def classifiers(folders, name):
    return [row for row in each_model(run_of(folders, name)[1]) if row.pop("strength") is None]


def judge_of(name, classes):
    """Gives the share of rows whose label is the judge's likeliest, of those that the data has."""
    judge, columns = load_reader(name, NLI), [NLI.index(AS_NLI.get(each, each)) for each in classes]

    @cache
    def label(input, text):
        with hidden_progress():
            return read_pairs(judge, [input], [text], 0, CPU)[0, columns].argmax()

    return lambda rows: (list(map(label, rows["input"], rows["text"])) == rows["label"]).mean()


def edited_by(critic, real, data):
    kept, edited = COLUMNS[data]
    editor = Editor(load_reader(critic, real.classes), Filler(DEFAULT_FILLER), real.schema.inputs.index(edited), CPU)
    inputs, texts = (np.array(real.texts(column), dtype=object) for column in (kept, edited))
    return NewRows.of(real, kept, edited, editor.edits(inputs, texts, real.target.labels))


def quality(folders, data):
    """The same rows as `train` made, from the cache, but with those that were dropped."""
    (kept, edited), critic = COLUMNS[data], run_of(folders, data)[0] / "models" / "method-only-seed0"
    real = load_examples(folders.sampled(f"{data}/train", REAL_ROWS), DataOptions())
    accepted, agreement = edited_by(critic, real, data), judge_of(NLI_MODEL, real.classes)
    filtered = accepted.filtered()

    def judged(step, rows):
        return {"step": step, "rows": len(rows), "judge_agrees": agreement(rows[rows["source"] < JUDGED_SOURCES])}

    def alone(summary, when):
        names = {"kept": f"only:{kept}", "edited": f"only:{edited}", "overlap": "overlap"}
        return {column: summary.shortcuts[name][when] for column, name in names.items()}

    summaries = [each.summary("", "", len(real)) for each in (accepted, filtered)]
    cells = {"input": real.texts(kept), "text": real.texts(edited), "label": real.target.labels}
    yield judged("real", pd.DataFrame(cells).reset_index(names="source")) | alone(summaries[0], "before")
    yield judged("edited", accepted.written.query("text != ''"))
    for step, new, summary in zip(("accepted and mirrored", "filtered"), (accepted, filtered), summaries, strict=True):
        told_by, told = max(summary.told_from_real.items(), key=lambda pair: pair[1])
        yield judged(step, new.rows) | alone(summary, "after") | {"told": told, "told_by": told_by}


def with_a_strong_critic(folders):
    real = load_examples(folders.sampled("snli/train", JUDGED_BY_THE_LARGE), DataOptions())
    new, agreement = edited_by(NLI_MODEL, real, "snli"), judge_of(LARGE_NLI_MODEL, real.classes)
    for step, rows in {"edited": new.written.query("text != ''"), "accepted and mirrored": new.rows}.items():
        yield {"step": step, "rows": len(rows), "judge_agrees": agreement(rows)}


def tables(folders):
    return {
        **{f"edited-{name}": {"poe": partial(classifiers, folders, name)} for name in RUNS},
        "edited-rows": {
            **{data: partial(quality, folders, data) for data in COLUMNS},
            "snli, strong critic": partial(with_a_strong_critic, folders),
        },
    }


if __name__ == "__main__":
    main(tables, __doc__)
