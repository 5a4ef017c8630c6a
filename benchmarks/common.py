"""What the benchmarks share: their arguments, running a command, and keeping each result as it arrives."""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

RESULTS = Path(__file__).parent / "results"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SMALL_RERANKER, RERANKER, LARGE_RERANKER = (f"cross-encoder/ms-marco-MiniLM-L{layers}-v2" for layers in (2, 6, 12))
# The sample of each test file that scores a classifier of generated rows.
TEST_ROWS = 1500
# Real rows, and candidates for each new text.
AUGMENTATIONS = ((5000, 1), (1500, 1), (1500, 3))
SEEDS = ["--seed", 0, "--seed", 1, "--seed", 2]
METRICS = ["accuracy", "balanced_accuracy", "auc", "hard_accuracy", "neutral_accuracy", "unbiased_accuracy"]


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds fever/, snli/ and the rest")
    parser.add_argument("parts", nargs="*", help="only the results whose names start like this")
    parser.add_argument("--runs", type=Path, default=Path("runs/benchmarks"), help="where the runs go")
    parser.add_argument("--results", type=Path, default=RESULTS, help="where the result files go")
    return parser.parse_args()


def record(args, name, measure):
    """Write `measure()` to NAME.json, unless that exists. Delete a file to measure it again."""
    path = args.results / f"{name}.json"
    if not path.exists() and (not args.parts or name.startswith(tuple(args.parts))):
        print(f"== {name}", file=sys.stderr)
        result = json.loads(json.dumps(measure()), parse_float=lambda text: round(float(text), 4))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({**result, "machine": machine()}, indent=1) + "\n")


def machine():
    threads = os.environ.get("OMP_NUM_THREADS", os.cpu_count())
    return f"{platform.machine()}, {os.cpu_count()} cores, {threads} threads, no GPU used"


def unshortcut(*words, env=None):
    """Run a command with --json. Returns its results, its seconds and its peak memory in GB.

    That is an upper bound: Linux starts a child's peak at its parent's.
    """
    started = time.perf_counter()
    command = [sys.executable, "-m", "unshortcut", *map(str, words), "--device", "cpu", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env={**os.environ, **(env or {})}) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    return json.loads(output), time.perf_counter() - started, usage.ru_maxrss / 2**20


@contextmanager
def timed(seconds, name):
    started = time.perf_counter()
    yield
    seconds[name] = time.perf_counter() - started


@contextmanager
def empty_cache():
    """The environment of a first user."""
    with tempfile.TemporaryDirectory() as folder:
        yield {**os.environ, "UNSHORTCUT_CACHE": folder}


def sampled(args, name, rows, skip=0):
    """A file with at most so many random rows of NAME.jsonl.gz: each time the same, after the same first `skip`."""
    path = args.runs / f"{name.replace('/', '-')}-{skip}-{rows}.jsonl"
    if not path.exists():
        args.runs.mkdir(parents=True, exist_ok=True)
        frame = pd.read_json(args.data / f"{name}.jsonl.gz", lines=True, dtype=False)
        frame.sample(frac=1, random_state=0)[skip : skip + rows].to_json(path, orient="records", lines=True)
    return path


def many_rows(args, rows):
    """SNLI's rows again and again, with two words added to each text so that no row repeats."""
    snli, rng = pd.read_json(args.data / "snli" / "train.jsonl.gz", lines=True, dtype=False), np.random.default_rng(0)
    words = pd.Series(" ".join(snli["hypothesis"]).split()).drop_duplicates().to_numpy(dtype=object)
    frame = snli.sample(rows, replace=True, random_state=0)
    for column in ("premise", "hypothesis"):
        frame[column] += " " + rng.choice(words, rows) + " " + rng.choice(words, rows)
    return frame


def tested_on(**files):
    return [word for name, path in files.items() for word in ("--test", f"{name}={path}")]


def trained(*words):
    """The figures of a training run, without its examples and curves."""
    results, _, memory = unshortcut("train", *words)
    return {
        "settings": results["settings"],
        "peak_memory_gb": memory,
        "shortcuts": [shortcut_figures(each) for each in [*results["shortcuts"], results["combined"]] if each],
        "steps": {name: model["steps"] for name, model in results["training"].items()},
        "blends": [seed["blend"] for seed in results["training"]["debiased"]["by_seed"]],
        "compared_with": results["compared_with"],
        "tests": {name: test_figures(test) for name, test in results["tests"].items()},
        "warnings": [f"{caveat['code']}: {caveat['test']}" for caveat in results["verdict"]["warnings"]],
    }


def shortcut_figures(shortcut):
    return {key: shortcut[key] for key in ("name", "found", "accuracy", "bits", "classwise_ece", "confidence")}


def test_figures(test):
    models = {
        name: {key: model[key] for key in [*METRICS, "strength"] if model[key] is not None}
        for name, model in test["models"].items()
    }
    return {"rows": test["rows"], "shortcut_balanced_accuracy": test["shortcut_balanced_accuracy"], "models": models}
