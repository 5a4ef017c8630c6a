"""The manual's commands parse, its links resolve, and its tutorial runs."""

import re
import shlex
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pytest
from typer.core import TyperCommand

from unshortcut.data import made_up

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def prose(page):
    return FENCE.sub("", page.read_text())


def commands(block):
    """The words after `unshortcut`, also where a launcher starts it."""
    lines = re.findall(r"(?:^ *| -m )unshortcut (.*)", block.replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def anchors(page):
    """As GitHub makes them from the headings. It numbers a heading that repeats."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {f"{slug}-{earlier}" if (earlier := slugs[:at].count(slug)) else slug for at, slug in enumerate(slugs)}


def test_every_command_parses(cli, monkeypatch):
    parsed = []
    monkeypatch.setattr(TyperCommand, "invoke", lambda _, context: parsed.append(context.command_path.split()[1:]))
    for page in PAGES:
        print(page.name)
        for _, block in FENCE.findall(page.read_text()):
            for words in commands(block):
                cli(*words)
        # A sentence may leave out required arguments, which --help excuses. Unknown commands and flags still fail.
        for line in re.findall(r"`unshortcut ([^`]+)`", prose(page)):
            cli(*shlex.split(line), "--help")
    assert {each[0] for each in parsed} >= {"audit", "train", "evaluate", "predict", "generator", "captioner", "study"}


def test_every_link_resolves():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link
    ]
    broken, reached = [], set()
    for page, link in links:
        path, _, anchor = unquote(link).partition("#")
        target = (page.parent / path).resolve() if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {link}")
        if page.name == "README.md":
            reached.add(target)
    assert broken == []
    assert reached >= set(ROOT.resolve().glob("docs/*.md"))


@pytest.mark.slow
def test_the_tutorial_goes_from_a_csv_to_a_served_model(cli, text_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The footer is the shortcut, so it stands in for the claim.
    files = [("train", 2400, 0.9), ("dev", 300, 0.9), ("challenge", 300, 0), ("new", 20, 0)]
    for seed, (name, rows, agreement) in enumerate(files):
        tickets = made_up.tickets(rows, agreement=agreement, seed=seed)
        frame = pd.DataFrame({"claim": tickets["footer"], "evidence": tickets["message"], "label": tickets["label"]})
        frame.drop(columns=["label"] * (name == "new")).to_csv(f"{name}.csv", index=False)

    names, printed = {}, {}
    tiny = ["--model", text_model, "--learning-rate", "3e-3", "--device", "cpu"]
    for language, block in FENCE.findall((ROOT / "docs" / "tutorial.md").read_text()):
        if language == "python":
            exec(block, names)
        elif language == "sh":
            [words] = commands(block)
            printed[words[0]] = cli(*words, *tiny * (words[0] == "train"))

    assert re.search(r"only:claim +this input alone +yes", printed["audit"])
    assert all(f"{heading}:" in printed["train"] for heading in ("What changed", "What it cost", "How sure this is"))
    assert re.search(r"mismatch:evidence +debiased", printed["stress"])
    assert Path("runs/audit/report.html").is_file()
    assert Path("runs/mine/report.html").is_file()
    predictions = pd.read_csv("predictions.csv").to_dict("records")
    assert len(predictions) == 20
    for row in predictions:
        score = pytest.approx(row[f"probability_{row['prediction']}"], abs=1e-5)
        assert names["check"](row["claim"], row["evidence"]) == {"label": row["prediction"], "score": score}
