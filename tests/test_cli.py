import os
import pty
import select
import subprocess
import sys

import pytest

import unshortcut
from unshortcut.debiasing.setup import TrainingSetup

pytestmark = pytest.mark.slow


def test_help_and_a_text_audit_never_import_torch(tickets, tmp_path):
    script = f"""
import sys
from unshortcut.cli.commands import app
app(["--help"], standalone_mode=False)
assert not {{"numpy", "pandas", "torch"}} & sys.modules.keys()
app(["audit", {str(tickets / "ordinary.csv")!r}, "--out", {str(tmp_path)!r}], standalone_mode=False)
assert not {{"torch", "transformers"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("data", "extra", "message"),
    [
        (None, [], "does not exist"),
        ("", [], "is empty"),
        ("text,label\na,x\nb,y\n", [], "has no columns 'message', 'footer'"),
        ("message,footer,label\na,b,x\nc,d,x\n", [], "only one class"),
        ("real", ["--model", "nobody/nothing"], "'nobody/nothing' cannot be loaded"),
        ("real", ["--test", "odd=odd.csv"], "line 2: the label 'spam'"),
        ("real", ["--test", "gone=gone.csv"], "gone.csv does not exist"),
        ("real", ["--group", "colour"], "no test set has this column"),
        ("real", ["--method", "magic"], "Unknown method 'magic'"),
        ("real", ["--prior", "flat"], "Unknown prior 'flat'"),
        ("real", ["--epochs", 0], "--epochs must be at least 1"),
        ("real", ["--accumulation", 5], "must be a multiple of 5"),
        ("real", ["--seed", 1, "--seed", 1], "different number"),
        ("real", ["--freeze"], "are for pictures"),
        ("real", ["--rename", "x"], "OLD=NEW"),
        ("real", ["--shortcut", "words:zebra"], "matches no row"),
        ("real", ["--out", "."], "is not a run, so it is left alone"),
    ],
)
def test_bad_input_exits_2_before_any_training(cli, tickets, flags, tmp_path, monkeypatch, data, extra, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(TrainingSetup, "fit", lambda *_: pytest.fail("training started"))
    (tmp_path / "odd.csv").write_text("message,footer,label\na,b,spam\n")
    path = tickets / "ordinary.csv" if data == "real" else tmp_path / "data.csv"
    if data not in (None, "real"):
        path.write_text(data)
    assert message in cli("train", path, *flags, "--shortcut", "only:footer", "--out", "run", *extra, code=2)
    assert not (tmp_path / "run").exists()


def test_train_needs_consent(cli, tickets, flags, tmp_path):
    command = ["train", tickets / "ordinary.csv", *flags, "--out", tmp_path / "run"]
    assert "--shortcut only:footer" in cli(*command, code=2)
    assert cli(*command, "--shortcut", "auto", "--json")["settings"]["shortcuts"] == ["only:footer"]


def test_on_a_terminal_train_asks(start, tickets, flags, tmp_path):
    ours, theirs = pty.openpty()
    process = start("train", tickets / "ordinary.csv", *flags, "--out", tmp_path, stdin=theirs, stderr=theirs)
    os.close(theirs)
    os.write(ours, b"n\ny\n")
    shown = b""
    while b"Model:" not in shown:
        assert select.select([ours], [], [], 120)[0], shown
        shown += os.read(ours, 4096)
    assert b"Is only:footer a shortcut" in shown
    assert process.wait() == 0
    assert unshortcut.load(tmp_path).results.settings["shortcuts"] == ["only:message"]


def test_the_whole_input_is_refused_as_a_shortcut(cli, tickets, tmp_path):
    command = ["train", tickets / "ordinary.csv", "--input", "message", "--shortcut", "only:message", "--out", tmp_path]
    assert "so it is the task" in cli(*command, code=2)


def test_escape_codes_and_markup_in_data_do_nothing(cli, tmp_path):
    rows = [f"text {row},{label},{label}" for row, label in enumerate(["[/bold]\x1b[2J", "[red]b\x9b"] * 60)]
    (tmp_path / "data.csv").write_text("text,label,\x1b]0;x\x07[b]\n" + "\n".join(rows))
    output = cli("audit", tmp_path / "data.csv") + cli("audit", tmp_path / "data.csv", "--label", "nope", code=2)
    assert not {"\x1b", "\x9b", "\x07"} & set(output)
    assert r"[/bold]\x1b[2J" in output
