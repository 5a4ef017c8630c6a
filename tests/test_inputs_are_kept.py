"""No command writes over a file that it reads, however either is named."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import toys
from released import FORMAT_1

import unshortcut
from unshortcut.core import files
from unshortcut.core.files import keeping, record_read
from unshortcut.data import made_up

ROWS = made_up.tickets(90, agreement=0.9, seed=0).rename(columns={"message": "text"})[["text", "label"]]
LENGTH = ["--shortcut", "length"]


@pytest.fixture(autouse=True)
def _home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    for name in ("a.csv", "gold.csv", "shards/part-0.csv", "shards/part-1.csv"):
        Path(name).parent.mkdir(exist_ok=True)
        ROWS.to_csv(name, index=False)
    Path("terms.csv").write_text("parcel,invoice\n")
    Path("link.csv").symlink_to("a.csv")
    Path("hard.csv").hardlink_to("a.csv")
    Path("linked").symlink_to("shards")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def refused(cli):
    def run(*words):
        before = contents()
        assert "would be overwritten" in cli(*words, code=2)
        assert contents() == before

    return run


@pytest.mark.parametrize(
    "command",
    [
        "audit a.csv --export a.csv",
        "audit a.csv --test gold.csv --export gold.csv",
        "audit a.csv --challenge hard=gold.csv --export shards/../gold.csv",
        "audit link.csv --export a.csv",
        "audit a.csv --export link.csv",
        "audit a.csv --export hard.csv",
        "audit ~/a.csv --export a.csv",
        "audit a.csv --export ~/a.csv",
        "audit shards --export linked/part-1.csv",
        "audit a.csv --shortcut words:@terms.csv --export terms.csv",
        "edit shards/part-*.csv --edit case --out shards/part-1.csv",
        "edit a.csv gold.csv --edit case --out gold.csv",
        "edit a.csv --edit swap:@terms.csv --out terms.csv",
    ],
)
def test_an_output_that_is_an_input_is_refused(refused, command):
    refused(*command.split())


def test_a_folder_of_a_hugging_face_data_set_is_kept(refused):
    datasets = pytest.importorskip("datasets")
    datasets.Dataset.from_pandas(ROWS).save_to_disk("saved")
    refused("audit", "hf:~/saved", *LENGTH, "--export", "saved/state.json")


def test_a_folder_of_a_model_is_kept(refused, text_model):
    shutil.copytree(text_model, "model")
    refused("audit", "a.csv", "--shortcut", "shallow", "--model", "~/model", "--export", "model/config.json")


def test_the_parts_of_a_run_are_kept_and_other_files_in_it_may_be_replaced(cli, refused):
    shutil.copytree(FORMAT_1 / "text", "run")
    data = shutil.copy(FORMAT_1 / "text-predictions.parquet", "new.parquet")
    for out in ("run/rows.parquet", "run/results.json", "run/model/config.json", data):
        refused("predict", "run", data, "--out", out)
    for _ in range(2):
        cli("predict", "run", data, "--out", "run/predictions.csv")


def test_augmenting_keeps_its_shards(refused):
    for part in range(2):
        toys.pairs(9).to_csv(f"pairs-{part}.csv", index=False)
    refused("generator", "augment", FORMAT_1 / "generator", "pairs-*.csv", "--out", "pairs-1.csv")


def test_a_run_replaces_no_part_that_it_reads_or_exports(cli, refused):
    cli("audit", "a.csv", *LENGTH, "--out", "run", "--export", "run/mine.csv")
    refused("audit", "run/rows.parquet", *LENGTH, "--out", "run")
    before = contents()
    for run in ("run", "new"):
        assert "Two outputs" in cli("audit", "a.csv", *LENGTH, "--out", run, "--export", f"{run}/run.json", code=2)
    assert contents() == before
    cli("audit", "a.csv", *LENGTH, "--out", "run", "--export", "run/mine.csv")


def test_one_job_may_replace_what_an_earlier_one_read():
    unshortcut.audit("gold.csv", shortcuts="length")
    unshortcut.audit("a.csv", shortcuts="length", export="gold.csv")
    assert "hard" in pd.read_csv("gold.csv")


def test_a_file_that_was_never_claimed_is_guarded_when_it_is_written():
    with keeping():
        record_read([Path("a.csv")])
        with pytest.raises(unshortcut.InputError):
            files.write_text(Path("link.csv"), "")


def test_the_home_folder_is_found_in_python():
    shutil.copytree(FORMAT_1 / "text", "run")
    data = "new.parquet"
    pd.read_parquet(FORMAT_1 / "text-predictions.parquet").filter(regex="^(?!pr[eo][db])").to_parquet(data)
    unshortcut.audit("~/a.csv", shortcuts="length", export="~/rows.csv", out=Path("~/audit"))
    unshortcut.predict_to_file("~/run", f"~/{data}", "~/predicted.csv")
    unshortcut.evaluate("~/predicted.csv", f"~/{data}", label="label")
    unshortcut.edit("~/a.csv", edits="swap:@~/terms.csv", out="~/edited.csv")
    assert all(Path(name).exists() for name in ("rows.csv", "audit/run.json", "predicted.csv", "edited.csv"))
    assert not Path("~").exists()

    shutil.copytree(FORMAT_1 / "label-study", "study")
    answers = Path(shutil.copytree(FORMAT_1 / "label-study-simulated-answers", "answers"))
    tally = unshortcut.study.tally("~/study", [f"~/{path}" for path in answers.iterdir()])
    assert tally.answers == json.loads((FORMAT_1 / "label-study-tally.json").read_text())["answers"]

    Path("pictures").mkdir()
    rows = toys.pictures(40).assign(label=lambda rows: rows["objects"].str[0])
    for at, picture in enumerate(rows["image"]):
        Path("pictures", f"{at}.png").write_bytes(picture["bytes"] if isinstance(picture, dict) else picture)
    named = rows[["label"]].assign(image=[f"{at}.png" for at in range(40)])
    assert unshortcut.audit(named, shortcuts="colour", images="~/pictures").rows == 40


def test_a_name_that_only_starts_with_a_tilde_is_a_plain_name():
    shutil.copy("a.csv", "~draft.csv")
    unshortcut.audit("~draft.csv", shortcuts="length", export="~rows.csv")
    assert len(pd.read_csv("./~rows.csv")) == len(ROWS)
