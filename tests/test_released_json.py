"""Each command's `--json` keeps every key of the first release, and the Python records keep them as attributes."""

import json
import re

import pandas as pd
import pytest
import toys
from released import FORMAT_1, RELEASED
from typer.testing import CliRunner

import unshortcut
from unshortcut.cli.commands import app

SHAPES = RELEASED["json"]
FIELD = re.compile(r"(?P<key>\w+)(?P<sometimes>\?)?(?::(?P<containers>[\[{]*)(?P<shape>\w+)[\]}]*)?")
CAPTION_CHOICES = {"accurate_a": "yes", "accurate_b": "no"} | dict.fromkeys(
    ["correctness", "style", "information", "overall"], "a"
)


def printed(*words):
    result = CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def of_classifiers(folder, tickets, flags, run):
    rows = pd.read_csv(tickets / "ordinary.csv")
    pd.concat([rows, rows[:1].assign(label="billing")]).to_csv(data := folder / "conflicting.csv", index=False)
    rows.replace({"label": {"billing": "other", "delivery": "other"}}).to_csv(merged := folder / "merged.csv")
    shortcuts = ["--shortcut", "only:footer", "--shortcut", "length"]
    yield (
        "Audit",
        printed("audit", data, "--input", "message", "--input", "footer", *shortcuts, "--out", folder / "audit"),
    )
    brief = [*flags, *shortcuts, "--no-baseline", "--group", "region"]
    yield "Train", printed("train", data, *brief, "--out", folder / "train")
    yield "Train", printed("evaluate", run.path, "--test", merged, "--label-map", "other=billing+delivery")
    yield "Prediction", printed("predict", folder / "train", data, "--out", folder / "predicted.csv")
    yield "Results", printed("evaluate", folder / "predicted.csv", "--test", data, "--label", "label", "--train", data)


def of_generators(folder):
    toys.pairs(60).to_csv(data := folder / "pairs.csv", index=False)
    models = ["--model", FORMAT_1 / "generator" / "model", "--judge", toys.save_model(folder / "judge", "roberta")]
    brief = ["--max-steps", 2, "--warm-up", 0, "--beams", 1, "--judged-inputs", 3, "--device", "cpu"]
    for method in ("implicit", "explicit"):
        options = [*models, *brief, "--method", method, "--out", folder / method]
        yield "GeneratorResults", printed("generator", "train", data, *options)
    yield "Augmentation", printed("generator", "augment", FORMAT_1 / "generator", data, "--out", folder / "more.csv")


def of_captions(folder):
    toys.pictures(40).to_parquet(data := folder / "pictures.parquet")
    model = ["--model", FORMAT_1 / "captioner" / "backbone", "--width", 32, "--layers", 1]
    brief = ["--epochs", 1, "--max-steps", 2, "--beams", 1, "--device", "cpu"]
    yield "Captioner", printed("captioner", "train", data, *model, *brief, "--out", folder / "captioner")
    yield "CaptionResults", printed("captioner", "score", *systems(folder, "captions"), "--references", data)


def systems(folder, of):
    """Two files, in which two systems wrote something different for each row."""
    for name in ("apple", "frog"):
        if of == "captions":
            rows = toys.pictures(40)[["image_id", "image"]].assign(caption=f"There is a {name}.")
        else:
            rows = toys.pairs(9).assign(asked_for=[*toys.ENDINGS] * 3, prediction=f"the {name} is here")
        rows.to_parquet(path := folder / f"{of}-{name}.parquet")
        yield f"{name}={path}"


def simulated_answers(study):
    key = json.loads((study / "key.json").read_text())
    answers = {
        screen: CAPTION_CHOICES if key["of"] == "captions" else {"label": "neutral", "check": secret["check"]}
        for screen, secret in key["screens"].items()
    }
    path = study.with_suffix(".json")
    path.write_text(json.dumps({"study": key["study"], "rater": "simulated", "answers": answers}))
    return path


def of_studies(folder):
    for of, shape in (("labels", "LabelTally"), ("captions", "CaptionTally")):
        yield "Study", printed("study", "build", of, *systems(folder, of), "--items", 3, "--out", folder / of)
        yield shape, printed("study", "tally", folder / of, simulated_answers(folder / of))


@pytest.fixture(scope="module")
def outputs(tmp_path_factory, tickets, flags, run):
    """What a small job of each kind printed, with the name of its shape."""
    folder = tmp_path_factory.mktemp("outputs")
    jobs = of_classifiers(folder, tickets, flags, run), of_generators(folder), of_captions(folder), of_studies(folder)
    return [output for job in jobs for output in job]


def check(value, shape, path, *, is_record=False):
    """Fail if a key of the shape is missing, at any depth. Yields each (shape, word) that was there."""
    # A record's dictionaries have shapes in lower case.
    has_attributes = is_record and shape[0].isupper()
    for word in SHAPES[shape].split():
        if word.startswith("+"):
            yield from check(value, word[1:], path, is_record=is_record)
        elif (key := (field := FIELD.fullmatch(word))["key"]) in (dir(value) if has_attributes else value):
            parts = [getattr(value, key) if has_attributes else value[key]] if field["shape"] else []
            for container in field["containers"] or "":
                parts = [each for part in parts for each in (part.values() if container == "{" else part)]
            for part in (each for each in parts if each is not None):
                yield from check(part, field["shape"], f"{path}.{key}", is_record=is_record)
        else:
            assert field["sometimes"], f"{path}.{key} is gone"
            continue
        yield shape, word


def test_every_key_is_still_printed(outputs):
    found = {each for shape, output in outputs for each in check(output, shape, output["kind"])}
    assert {(shape, word) for shape, words in SHAPES.items() for word in words.split()} - found == set()
    assert {output["kind"] for _, output in outputs} == set(RELEASED["names"]["results"].split())


def test_the_warnings_that_these_jobs_deserve_keep_their_codes(outputs):
    verdicts = ((output["kind"], output["verdict"]) for _, output in outputs if "verdict" in output)
    raised = {f"{kind}:{warning['code']}" for kind, verdict in verdicts for warning in verdict["warnings"]}
    assert set(RELEASED["warnings"]["raised"].split()) - raised == set()


def test_records_are_frozen_and_have_the_keys_as_attributes(tmp_path):
    runs = {"text": "Results", "audit": "Results", "generator": "GeneratorResults", "captioner": "CaptionResults"}
    records = [(shape, unshortcut.load(FORMAT_1 / name).results) for name, shape in runs.items()]
    study, files = tmp_path / "study", dict(each.split("=", 1) for each in systems(tmp_path, "captions"))
    records += [
        ("Augmentation", unshortcut.generator.augment(FORMAT_1 / "generator", toys.pairs(3), out=tmp_path / "a.csv")),
        ("Study", unshortcut.study.build("captions", files, items=3, out=study)),
        ("CaptionTally", unshortcut.study.tally(study, simulated_answers(study))),
    ]
    for shape, record in records:
        list(check(record, shape, shape, is_record=True))
        with pytest.raises(AttributeError):
            record.notes = []
