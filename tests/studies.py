"""Small studies, and simulated raters for them."""

import csv
import json

import pandas as pd
import toys

import unshortcut
from unshortcut.studies.design import COMPARISONS

HOSTILE = "</script><img src=x onerror=\"document.title='ran'\">${x}"
LABELS = sorted(toys.ENDINGS)
MEANINGS = {"entailment": "must be true", "contradiction": "cannot be true", "neutral": "leaves it open"}


def label_study(folder):
    """System `obedient` writes what was asked for, and `stubborn` always an entailment. They tie on the first row."""
    rows = toys.pairs(7).assign(premise=lambda rows: rows["premise"] + rows["note"].map(" {}".format) + HOSTILE)
    rows = rows.assign(asked_for=(LABELS * 3)[:7])
    obedient = "it " + rows["asked_for"].map(toys.ENDINGS)
    stubborn = [obedient[0].upper(), *["one is here"] * 6]
    systems = {"obedient": rows.assign(prediction=obedient), "stubborn": rows.assign(prediction=stubborn)}
    unshortcut.study.build("labels", systems, out=folder)
    return folder


def caption_study(folder, pictures):
    systems = {name: pictures[["image_id"]].assign(caption=text) for name, text in (("one", "a cat"), ("two", "a dog"))}
    return unshortcut.study.build("captions", systems, images=pictures, out=folder)


def study_asking_for(labels, folder, premise="text", columns=None, **options):
    """An item for each of the labels, from the systems `x` and `y`."""
    rows = pd.DataFrame({"premise": [f"{premise} {at}" for at in range(len(labels))], "asked_for": labels})
    systems = {name: rows.assign(prediction=f"{name} wrote", **columns or {}) for name in "xy"}
    return unshortcut.study.build("labels", systems, out=folder, input="premise", **options)


def key_of(study):
    return json.loads((study / "key.json").read_text())


def saved_file(study, rater, answers, **fields):
    path = study.parent / f"answers-{len(list(study.parent.iterdir()))}.json"
    path.write_text(json.dumps({"study": key_of(study)["study"], "rater": rater, "answers": answers} | fields))
    return path


def label_answers(study, is_right=lambda secret: True):
    key = key_of(study)
    other = dict(zip(key["labels"], key["labels"][1:] + key["labels"][:1], strict=True))
    return {
        screen: {"label": each["asked_for"] if is_right(each) else other[each["asked_for"]], "check": each["check"]}
        for screen, each in key["screens"].items()
    }


def caption_answers(study, votes):
    answers = {}
    for (screen, secret), vote in zip(key_of(study)["screens"].items(), votes, strict=True):
        letter = {system: letter for letter, system in secret["systems"].items()}.get(vote, "none")
        answers[screen] = {"accurate_a": "yes", "accurate_b": "no", **dict.fromkeys(COMPARISONS, letter)}
    return answers


def write_results(path, assignments):
    """As Mechanical Turk does: every field is quoted, and rows stop before the header's last two columns."""
    with path.open("w", newline="") as file:
        header = ["AssignmentId", "WorkerId", "AssignmentStatus", "Answer.saved", "Approve", "Reject"]
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([header, *assignments])
    return path
