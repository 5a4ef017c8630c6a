"""What the audit finds unasked: planted shortcuts, false alarms, and the known artefacts of real files."""

import json
import re
from functools import partial

import numpy as np
import pandas as pd
from common import main

import unshortcut

TEXTS = ("imdb", "hatexplain", "goemotions")
CASES = ("isot", "filipino_news", "clickbait", "toefl_essays", "asap_essays", "germeval", "banking77", "waimai")
AGREEMENT = 0.9
SHUFFLES = 20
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
        results = audit(frame)
        names = [each.name for each in results.with_role("suspect")]
        is_unsure = any(re.search(pattern, each.name, re.IGNORECASE) for each in results.with_role("unsure"))
        ranks = (rank for rank, each in enumerate(names, 1) if re.search(pattern, each, re.IGNORECASE))
        row |= {data: next(ranks, "unsure" if is_unsure else "missed"), f"{data}_share": share}
    yield row


def shuffled(folders, data):
    frame, rng = texts(folders, data), np.random.default_rng(2026)
    audits = (audit(frame.assign(label=rng.permutation(frame["label"].to_numpy()))) for _ in range(SHUFFLES))
    yield {"audits": SHUFFLES, "found": sum(any(each.found for each in found.shortcuts) for found in audits)}


def artefact_of(folders, name):
    return json.loads((folders.data / "cases" / "known.json").read_text(encoding="utf-8"))[name]["pattern"]


def real(folders, name):
    """The suspect whose rows agree best with the artefact's own pattern. For a file without one, all suspects."""
    frame, pattern = folders.frame(f"cases/{name}"), artefact_of(folders, name)
    results = unshortcut.audit(frame)
    suspects, matches = results.with_role("suspect"), results.matches()
    if pattern is None:
        yield {"found": ", ".join(each.about or each.name for each in suspects) or "nothing"}
        return
    truth = frame["text"].map(lambda text: bool(re.search(pattern, text)))
    agreement = {
        rank: (matches[each.name] == truth).mean() for rank, each in enumerate(suspects) if each.name in matches
    }
    rank = max(agreement, key=agreement.get)
    has = matches[suspects[rank].name]
    yield {"found": suspects[rank].about, "rank": rank + 1, "precision": truth[has].mean(), "recall": has[truth].mean()}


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


def tables(folders):
    return {
        "discovery-planted": {name: partial(planted, folders, name) for name in PLANTS},
        "discovery-shuffled": {data: partial(shuffled, folders, data) for data in TEXTS},
        "discovery-real": {name: partial(real, folders, name) for name in CASES},
        "discovery-pictures": {
            "PACS": partial(picture_groups, folders, pacs),
            "PACS, paired anew": partial(picture_groups, folders, pacs_paired_anew),
        },
    }


if __name__ == "__main__":
    main(tables, __doc__)
