"""What is printed can be piped and pasted, on any system, and the user's text in it stays as it is."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unshortcut
from unshortcut import Shortcut
from unshortcut.core import console, files
from unshortcut.data import limits, made_up
from unshortcut.jobs import audit

ROWS = made_up.tickets(300, agreement=0.9, seed=0)


def test_output_in_a_legacy_encoding_spells_what_that_lacks(start, tmp_path):
    ROWS.rename(columns={"footer": "λ"}).to_csv(data := tmp_path / "a.csv", index=False)
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    command = ["audit", data, "--input", "message", "--shortcut", "column:λ"]
    process = start(*command, env=environment, encoding="cp1252")
    printed, errors = process.communicate()
    assert process.returncode == 0, errors
    assert r"column:\u03bb" in printed


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_a_posix_shell_gets_each_word_of_a_shown_command():
    words = ["plain", "a b", "it's", "$(false) `x` !", "", "a\nb", "\u202bit's\\n\t1", "\x1b[2J", "é\x9b", "\udce9"]
    shown = console.printable(console.command_line(words))
    script = f"unshortcut() {{ printf '%s\\0' \"$@\"; }}; {shown}"
    received = subprocess.run(["bash", "-c", script], capture_output=True, check=True).stdout
    assert received.decode(errors="surrogateescape").split("\0")[:-1] == words


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        (r"C:\data\a.csv", r"C:\data\a.csv"),
        ("--out", "--out"),
        ("my rows.csv", '"my rows.csv"'),
        ("words:a,b", '"words:a,b"'),
        ("swap:@terms.txt", '"swap:@terms.txt"'),
        ("insert:it's R&D", '"insert:it\'s R&D"'),
        ("insert:it's $5", "'insert:it''s $5'"),
        ("insert:it’s “new”", "'insert:it’’s “new”'"),
        ("my folder\\", "'my folder\\'"),
    ],
)
def test_on_windows_a_command_is_quoted_for_powershell(word, quoted, monkeypatch):
    monkeypatch.setattr(console, "sys", SimpleNamespace(platform="win32"))
    assert console.command_line([word]) == f"unshortcut {quoted}"


def test_a_folder_takes_the_place_of_an_empty_one_as_windows_allows(tmp_path, monkeypatch):
    def replace_as_on_windows(source, target):
        if target.is_dir():
            raise PermissionError(13, "Access is denied")
        return source.rename(target)

    def write(name):
        with files.atomic(tmp_path / "out") as scratch:
            files.write_text(scratch / name, "")

    monkeypatch.setattr(Path, "replace", replace_as_on_windows)
    (tmp_path / "out").mkdir()
    write("first")
    with pytest.raises(OSError, match="not empty"):
        write("second")
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "first"]


def test_running_out_of_memory_on_windows_is_put_in_words(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 8589934592 bytes.")

    monkeypatch.setattr(audit, "load_examples", fail)
    with pytest.raises(unshortcut.RunError, match="Out of memory"):
        unshortcut.audit(ROWS)


@given(
    st.lists(
        st.sampled_from(["a", "\u202b", "\t", "\x1b", "\\u202b", "\\u005c", "\\u00e9", "\\n", ",", "+b="]), min_size=1
    )
)
def test_a_spec_as_it_is_shown_means_the_same(parts):
    text = "".join(parts)
    for kind in ("words", "insert"):
        spec = Shortcut(kind, text, column=text)
        pasted = Shortcut.parse(console.printable(str(spec)))
        assert (pasted.args, pasted.options) == ((text,), {"column": text})


def test_a_windows_path_has_no_escapes():
    assert Shortcut.parse(r"file:C:\users\u2024\new.csv").args == (r"C:\users\u2024\new.csv",)


def test_a_suggested_command_with_a_hidden_character_finds_its_rows(cli, tmp_path):
    footer = " Sent \u202bfrom my phone."
    texts = ROWS["message"] + "." + ROWS["label"].map(lambda label: footer if label == "billing" else "")
    rows = pd.DataFrame({"text": texts, "label": ROWS["label"]})
    rows.to_csv(data := tmp_path / "a.csv", index=False)
    words = shlex.split(cli("audit", data, "--json")["stress_command"])
    [spec] = [word for word in words if word.startswith("delete:")]
    assert r"\u202b" in spec
    cli("edit", data, "--edit", spec, "--out", tmp_path / "edited.csv")
    edited = pd.read_csv(tmp_path / "edited.csv").query("edit_role == 'edited'")
    assert len(edited) > 50
    assert not edited["text"].str.contains("\u202b").any()


@pytest.mark.parametrize("column", ["use --out here", "it's --label x", 'a "b" it\'s --out', "`--out`"])
def test_an_error_in_python_quotes_a_column_as_it_is(column):
    with pytest.raises(unshortcut.InputError) as refused:
        unshortcut.audit(ROWS.assign(**{column: 1}), label="missing")
    assert repr(column) in str(refused.value)


def test_an_error_in_python_names_keywords_and_leaves_a_spec_as_it_is():
    with pytest.raises(unshortcut.InputError, match="`column:use --out here`"):
        unshortcut.audit(ROWS, inputs="message", shortcuts="column:use --out here")
    with pytest.raises(unshortcut.InputError, match="`encoding='use --out here'`"):
        unshortcut.audit(ROWS, encoding="use --out here")


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_json_is_exported_up_to_the_limit_of_nesting_and_refused_beyond(cli, opening, closing, tmp_path):
    def export(levels, suffix, code):
        deep = opening * (levels - 1) + "1" + closing * (levels - 1)
        lines = (json.dumps(row)[:-1] + f', "deep": {deep}}}' for row in ROWS[:60].to_dict("records"))
        (data := tmp_path / "deep.jsonl").write_text("\n".join(lines))
        named = ["--input", "message", "--label", "label", "--shortcut", "length"]
        return cli("audit", data, *named, "--export", tmp_path / f"out.{suffix}", code=code)

    for suffix in ("csv", "jsonl", "parquet"):
        export(limits.NESTING, suffix, 0)
    assert len(pd.read_parquet(tmp_path / "out.parquet")) == 60
    for levels in (limits.NESTING + 1, 500):
        assert str(limits.NESTING) in export(levels, "csv", 2)
