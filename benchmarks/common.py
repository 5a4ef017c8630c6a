"""What the measuring scripts share: their command line, their data, and running `unshortcut`.

A script's `tables(folders)` gives {table: {run: measure}}, where `measure()` returns that run's rows of the table.
"""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd
import store

START = "cross-encoder/nli-deberta-v3-xsmall"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SMALL_RERANKER, RERANKER = (f"cross-encoder/ms-marco-MiniLM-L{layers}-v2" for layers in (2, 6))
TINY_RERANKER = "cross-encoder/ms-marco-TinyBERT-L2-v2"
SEEDS = ["--seed", 0, "--seed", 1, "--seed", 2]
PLAINLY = ["--method", "poe", "--strength", 0, "--no-baseline"]
CALIBRATORS = ("none", "temperature", "dirichlet")
PAPER_LOSSES = ("poe", "inverse-reweight", "learned-mixin")


@dataclass(frozen=True)
class Folders:
    """Where the public data sets are, and where runs and samples go. A text file is named as in `snli/train`."""

    data: Path
    runs: Path

    def whole(self, name):
        return self.data / f"{name}.jsonl.gz"

    def frame(self, name):
        return pd.read_json(self.whole(name), lines=True, dtype=False)

    def sampled(self, name, rows, skip=0):
        """A file with at most so many random rows: each time the same, after the same first `skip`."""
        path = self.runs / f"{name.replace('/', '-')}-{skip}-{rows}.jsonl"
        if not path.exists():
            shuffled = self.frame(name).sample(frac=1, random_state=0)
            shuffled[skip : skip + rows].to_json(path, orient="records", lines=True)
        return path


def parser(description):
    options = argparse.ArgumentParser(description=description)
    options.add_argument("data", type=Path, help="the folder that holds fever/, snli/ and the rest")
    options.add_argument("names", nargs="*", help="only these, in place of all")
    options.add_argument("--runs", type=Path, default=Path("runs/benchmarks"), help="where the runs go")
    return options


def main(tables, description):
    options = parser(description)
    options.add_argument("--results", type=Path, default=store.RESULTS, help="where the result files go")
    args = options.parse_args()
    known = tables(Folders(args.data, args.runs))
    if unknown := [name for name in args.names if name not in known]:
        options.error(f"no table is called {', '.join(unknown)}. Choose from {', '.join(known)}.")
    args.runs.mkdir(parents=True, exist_ok=True)
    for table in args.names or known:
        complete(table, known[table], args.results)


def complete(table, runs, folder):
    """Measure the runs that the table lacks, and keep each as it arrives."""
    rows = [row for row in store.read(table, folder) if row["run"] in runs]
    for run, measure in runs.items():
        if not any(row["run"] == run for row in rows):
            print(f"== {table}: {run}", file=sys.stderr)
            rows += [{"run": run, **row, "machine": machine()} for row in measure()]
            store.write(table, sorted(rows, key=lambda row: list(runs).index(row["run"])), folder)


@cache
def machine():
    """torch is asked in another process, or its memory would count in the peaks of ours."""
    script = "import json, torch; print(json.dumps(dict(torch.cpu.get_capabilities())))"
    cpu = json.loads(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)
    features = [name for name in ("avx2", "avx512_f", "avx512_bf16", "avx512_vnni", "amx_bf16") if cpu.get(name)]
    threads = os.environ.get("OMP_NUM_THREADS", str(os.cpu_count()))
    name = f"{cpu.get('cpu_name', platform.machine())} ({' '.join(features)})"
    return f"{name}, {os.cpu_count()} cores, {threads} thread{'s' * (threads != '1')}"


def command(*words, env=None):
    """Run a command on the CPU. Returns its JSON, and its `seconds` and `peak_gb`.

    That memory is an upper bound: Linux starts a child's peak at its parent's.
    """
    started = time.perf_counter()
    line = [sys.executable, "-m", "unshortcut", *map(str, words), "--device", "cpu", "--json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, env=env) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(line)}")
    return json.loads(output), {"seconds": time.perf_counter() - started, "peak_gb": usage.ru_maxrss / 2**20}


def trained(*words):
    return command("train", *words)[0]


def tested_on(**files):
    return [word for name, path in files.items() for word in ("--test", f"{name}={path}")]


def scores(results, model):
    """A model's scores on each test set."""
    return {name: test["models"][model] for name, test in results["tests"].items()}


def accuracies(results, model):
    return {name: each["accuracy"]["value"] for name, each in scores(results, model).items()}


def with_spread(name, score):
    """The mean over seeds and, where there are several, their standard deviation."""
    deviation = {f"{name}_sd": statistics.stdev(score["by_seed"])} if len(score["by_seed"]) > 1 else {}
    return {name: score["value"], **deviation}


def interval_of_gain(name, score):
    return dict(zip((f"{name}_low", f"{name}_high"), score["gain"]["interval"], strict=True)) if score["gain"] else {}


@contextmanager
def timed(seconds, name):
    started = time.perf_counter()
    yield
    seconds[name] = time.perf_counter() - started


@contextmanager
def empty_cache():
    """A scratch folder, and the environment of a first user."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder), {**os.environ, "UNSHORTCUT_CACHE": folder}
