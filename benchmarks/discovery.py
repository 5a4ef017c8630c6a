"""What the audit finds unasked: planted shortcuts, false alarms, known shortcuts, and what that costs in time."""

import io
import re
import statistics
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import empty_cache, main

import unshortcut

ROOT = Path(__file__).parents[1]
BEFORE_DISCOVERY = "86987b6"
TEXTS = ("imdb", "hatexplain", "goemotions")
AGREEMENT = 0.9
SHUFFLES = 20
# The command reports on itself, since Linux starts the peak memory that a parent sees at the parent's own.
MEASURED = """
import atexit, runpy, time
atexit.register(lambda: print("CPU", time.process_time(), open("/proc/self/status").read()))
runpy.run_module("unshortcut", run_name="__main__")
"""
SPANISH = "ayer fuimos al mercado con mis primos pero estaba cerrado así que volvimos temprano para cenar juntos"


def appended(*texts):
    return lambda text, rng: f"{text} {rng.choice(texts)}"


def inserted(*texts):
    def plant(text, rng):
        words = text.split()
        words.insert(rng.integers(len(words) + 1), rng.choice(texts).format(rng.integers(10**5)))
        return " ".join(words)

    return plant


# How each is planted, and what a suspect's name must hold to count as it.
PLANTS = {
    "a footer": (appended("Posted with Quillpad for tablets"), "quillpad"),
    "a disclaimer": (appended("All views here are my own and not those of my employer."), "employer"),
    "one of three signatures": (appended("Cheers, Ravi", "Best wishes, Marta", "Yours, Olu"), "ravi|marta|olu"),
    "a fixed opening": (lambda text, rng: f"Forwarded message: {text}", "forwarded"),
    "a template": (lambda text, rng: f"Entry {rng.integers(999)} of batch {rng.integers(99)}: {text}", "entry|batch"),
    "a passage within the text": (inserted("click here to read the full story"), "click here"),
    "a link": (inserted("https://lnk.example/{}"), "links|lnk"),
    "a mention": (inserted("@member{}"), "mentions|@"),
    "a hashtag": (appended("#weekendvibes", "#nofilter", "#throwback"), "hashtags|#"),
    "an HTML tag": (lambda text, rng: f"<span>{text}</span>", "tags|span"),
    "Markdown": (lambda text, rng: f"## {text}", "markdown|##"),
    "capitals": (lambda text, rng: text.upper(), "upper-case|shouting"),
    "a capital on each word": (lambda text, rng: text.title(), "title-case"),
    "an ellipsis at the end": (lambda text, rng: text.rstrip(".!? ") + "...", r"ellipsis|marked-ending|\.\.\."),
    "doubled spaces": (lambda text, rng: text.replace(" ", "  "), "spacing"),
    "a Greek word": (inserted("καλημέρα", "θάλασσα", "βιβλίο", "ευχαριστώ"), "greek|[α-ω]"),
    "a text in Spanish": (
        lambda text, rng: " ".join(rng.choice(SPANISH.split(), 14)) + ".",
        "not-english|accents|mercado",
    ),
    "an identity term": (inserted("Norwegian", "Mormon"), "identity|norwegian|mormon"),
    "one of three cities": (inserted("Nairobi", "Toronto", "Osaka"), "nairobi|toronto|osaka"),
    "one of three names": (inserted("Beatrice", "Kofi", "Sven"), "beatrice|kofi|sven"),
}


def texts(folders, data):
    """Shuffled. Of GoEmotions, the rows with one label, in its six commonest classes."""
    frame = folders.frame(f"{data}/train")
    if data == "goemotions":
        frame = frame[frame["labels"].str.len() == 1].assign(label=lambda rows: rows["labels"].str[0])
        frame = frame[frame["label"].isin(frame["label"].value_counts().index[:6])]
    return frame[["text", "label"]].sample(frac=1, random_state=0).reset_index(drop=True)


def audit(frame, **options):
    """The calibrator decides no finding, and this one is quicker."""
    return unshortcut.audit(frame, inputs="text", label="label", calibrator="temperature", **options)


def planted(folders, name):
    (plant, pattern), row = PLANTS[name], {}
    for data in TEXTS:
        frame, rng = texts(folders, data), np.random.default_rng([2026, list(PLANTS).index(name), TEXTS.index(data)])
        share, counts = rng.uniform(0.03, 0.1), frame["label"].value_counts()
        size = round(share * len(frame))
        own, agreeing = frame["label"] == rng.choice(counts.index[counts > size]), round(AGREEMENT * size)
        sides = ((own, agreeing), (~own, size - agreeing))
        rows = np.concatenate([rng.choice(frame.index[side], count, replace=False) for side, count in sides])
        frame.loc[rows, "text"] = [plant(text, rng) for text in frame.loc[rows, "text"]]
        names = [each.name for each in audit(frame).with_role("suspect")]
        ranks = (rank for rank, each in enumerate(names, 1) if re.search(pattern, each, re.IGNORECASE))
        row |= {data: next(ranks, "missed"), f"{data}_share": share}
    yield row


def shuffled(folders, data):
    frame, rng = texts(folders, data), np.random.default_rng(2026)
    audits = (audit(frame.assign(label=rng.permutation(frame["label"].to_numpy()))) for _ in range(SHUFFLES))
    yield {"audits": SHUFFLES, "found": sum(any(each.found for each in found.shortcuts) for found in audits)}


def known(folders, data, **options):
    for each in unshortcut.audit(folders.whole(f"{data}/train"), device="cpu", **options).shortcuts:
        if each.found and (each.role == "suspect" or each.about == "praise and blame"):
            words = ", ".join(term.term for term in each.terms[:6]) or f"`{each.name}`"
            yield {"about": each.about, "words": words, "role": each.role, "rows": each.rows, "bits": each.bits.value}


def pacs(folders):
    return pd.read_parquet(folders.data / "pacs" / "train.parquet")


def pacs_paired_anew(folders):
    """From the test file: each class in a style that is not its own in training, and two of each other style."""
    frame, rng = pd.read_parquet(folders.data / "pacs" / "test.parquet"), np.random.default_rng(2026)
    usual = {"dog": "sketch", "elephant": "photo", "horse": "cartoon", "person": "art_painting"}
    is_usual = frame["style"] == frame["label"].map(usual)
    return pd.concat([frame[is_usual], frame[~is_usual].groupby(["label", "style"]).sample(2, random_state=rng)])


def picture_groups(folders, pictures):
    frame = pictures(folders).reset_index(drop=True)
    is_unusual = frame["style"] != frame.groupby("label")["style"].transform(lambda styles: styles.mode()[0])
    groups = unshortcut.audit(
        frame[["image", "label"]], shortcuts="size", find_groups=True, device="cpu"
    ).picture_groups
    rows = [row for group in groups for row in group.rows]
    hits = int(is_unusual[rows].sum())
    counts = {"pictures": len(frame), "unusual": int(is_unusual.sum()), "groups": len(groups)}
    yield counts | {"recall": hits / counts["unusual"], **({"precision": hits / len(rows)} if rows else {})}


def cost(path, source):
    """CPU seconds and peak gigabytes of the whole command, from an empty cache."""
    with empty_cache() as (_, env):
        line = [sys.executable, "-c", MEASURED, "audit", path, "--json"]
        printed = subprocess.run(line, stdout=subprocess.PIPE, env=env | {"PYTHONPATH": source}, check=True, text=True)
    seconds, kilobytes = re.search(r"CPU (\S+).*VmHWM:\s*(\d+)", printed.stdout, re.DOTALL).groups()
    return float(seconds), int(kilobytes) / 2**20


def enlarged(frame, times):
    """New rows, each the first half of one text and the second half of another of its class."""
    rng, words = np.random.default_rng(0), frame["text"].str.split()
    parts = [frame]
    for _ in range(times - 1):
        others = words.groupby(frame["label"]).transform(lambda own: rng.permutation(own.to_numpy()))
        halves = (one[: len(one) // 2] + other[len(other) // 2 :] for one, other in zip(words, others, strict=True))
        parts.append(frame.assign(text=list(map(" ".join, halves))))
    return pd.concat(parts)


def speed(folders, data, times, repeats):
    frame = enlarged(texts(folders, data), times)
    frame.to_json(path := folders.runs / f"{data}-times-{times}.jsonl", orient="records", lines=True)
    with tempfile.TemporaryDirectory() as old:
        archive = subprocess.run(["git", "archive", BEFORE_DISCOVERY, "src"], cwd=ROOT, capture_output=True, check=True)
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(old, filter="data")
        pairs = [[cost(path, str(Path(each, "src"))) for each in (old, ROOT)] for _ in range(repeats)]
    (before, before_gb), (now, now_gb) = np.median(pairs, axis=0).tolist()
    ratio = statistics.median(new[0] / earlier[0] for earlier, new in pairs)
    yield {"rows": len(frame), "before": before, "now": now, "ratio": ratio, "before_gb": before_gb, "now_gb": now_gb}


def tables(folders):
    sizes = {data: (data, 1, 3) for data in TEXTS} | {f"{data} × 10": (data, 10, 1) for data in TEXTS[:2]}
    return {
        "discovery-planted": {name: partial(planted, folders, name) for name in PLANTS},
        "discovery-shuffled": {data: partial(shuffled, folders, data) for data in TEXTS},
        "discovery-known": {
            "hatexplain": partial(known, folders, "hatexplain"),
            "imdb, with `--themes`": partial(known, folders, "imdb", themes=True),
        },
        "discovery-pictures": {
            "PACS": partial(picture_groups, folders, pacs),
            "PACS, paired anew": partial(picture_groups, folders, pacs_paired_anew),
        },
        "discovery-speed": {name: partial(speed, folders, *size) for name, size in sizes.items()},
    }


if __name__ == "__main__":
    main(tables, __doc__)
