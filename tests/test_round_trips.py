"""What one job writes, the next reads exactly; and a run reads new files as it read its own."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import toys
from PIL import Image
from readers import load
from released import FORMAT_1

import unshortcut
from unshortcut.data.writing import write_table

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def risky(tickets):
    """Texts and classes that a spreadsheet would run, and two classes that differ only in letter case."""
    rows = pd.read_csv(tickets / "ordinary.csv")[:150]
    names = {"billing": "+", "delivery": "=a", "technical": "=A"}
    return rows.assign(message=["@user ", "'@user ", "- "] * 50 + rows["message"], label=rows["label"].map(names))


def test_predictions_are_evaluated_as_the_run_itself(cli, risky, flags, tmp_path):
    data, run, out = tmp_path / "data.jsonl", tmp_path / "run", tmp_path / "out.csv"
    write_table(data, [risky])
    trained = cli(
        "train", data, *flags, "--exact-labels", "--shortcut", "length", "--test", data, "--out", run, "--json"
    )
    assert trained["classes"] == risky["label"].value_counts().to_dict()

    cli("predict", run, data, "--out", out)
    assert set(pd.read_csv(out)["prediction"]) <= {"'+", "'=a", "'=A"}
    for test in (data, out):
        again = cli("evaluate", out, *flags[:6], "--exact-labels", "--test", f"data={test}", "--json")
        ours, theirs = (each["tests"]["data"]["models"] for each in (trained, again))
        assert theirs["baseline"]["classes"] == {
            name: {key: value and (value | {"gain": None} if key != "rows" else value) for key, value in each.items()}
            for name, each in ours["debiased"]["classes"].items()
        }


def test_an_export_serves_as_a_file_shortcut(risky, tmp_path):
    options = {"inputs": ["message", "footer"], "label": "label", "exact_labels": True, "calibrator": "none"}
    first = unshortcut.audit(risky, shortcuts="only:footer", export=tmp_path / "first.csv", **options)
    again = unshortcut.audit(risky, shortcuts=f"file:{tmp_path / 'first.csv'}", **options)
    assert again.shortcuts[0].bits.value == pytest.approx(first.shortcuts[0].bits.value)
    assert load(tmp_path / "first.csv", inputs="message", label="label").inputs == [list(risky["message"])]


def test_an_augmented_file_keeps_its_rows_for_training(tmp_path):
    rows = pd.read_parquet(FORMAT_1 / "generator-predictions.parquet").drop(columns="prediction")
    rows["premise"] = "@user " + rows["premise"]
    unshortcut.generator.augment(FORMAT_1 / "generator", rows, out=tmp_path / "more.csv")
    assert "'@user" in (tmp_path / "more.csv").read_text()
    assert set(load(tmp_path / "more.csv").inputs[0]) == set(rows["premise"])


@pytest.mark.parametrize("bits", [12, 16])
def test_a_run_keeps_the_scale_of_its_pictures(cli, image_model, tmp_path, bits):
    levels = np.linspace(0, 1, 40)
    for folder, white in (("deep", 2**bits - 1), ("plain", 255)):
        (tmp_path / folder).mkdir()
        for at, level in enumerate(levels):
            values = np.full((16, 16), round(round(level * 255) * white / 255), np.uint8 if white == 255 else np.uint16)
            Image.fromarray(values).save(tmp_path / folder / f"{at}.png")
    rows = pd.DataFrame({"image": range(40), "label": levels > 0.5})
    rows.to_csv(tmp_path / "all.csv", index=False)
    rows[:3].to_csv(tmp_path / "dark.csv", index=False)

    quick = ["--model", image_model, "--texture-model", "none", "--shortcut", "size", "--max-steps", 2, "--json"]
    results = cli("train", tmp_path / "all.csv", "--images", tmp_path / "deep", *quick, "--out", tmp_path / "run")
    assert f"make {2**bits - 1:,} white" in " ".join(results["notes"])
    run = unshortcut.load(tmp_path / "run")
    deep, plain = (run.predict(tmp_path / "dark.csv", images=tmp_path / each) for each in ("deep", "plain"))
    pd.testing.assert_frame_equal(deep, plain)
    assert deep["probability_True"].nunique() == 3


def test_karpathys_splits_go_to_their_roles(image_model, tmp_path):
    rows, images = toys.pictures(30), []
    for at, split in enumerate(["train"] * 15 + ["restval"] * 5 + ["val"] * 4 + ["test"] * 6):
        (tmp_path / f"{at}.png").write_bytes(rows["image"][at])
        images.append({"filename": f"{at}.png", "split": split, "sentences": [{"raw": rows["captions"][at][0]}]})
    (file := tmp_path / "dataset.json").write_text(json.dumps({"images": images, "dataset": "flickr8k"}))
    quick = {"model": image_model, "width": 32, "max_steps": 1, "beams": 1, "method": "mle", "negatives": None}
    results = unshortcut.captioner.train(file, valid=file, test=file, out=tmp_path / "run", **quick)
    assert (results.rows, results.training["captioner"].rows, results.images) == (20, 20, 6)


@pytest.mark.parametrize("name", ["corrections.json", "rows.parquet", "shortcuts.safetensors"])
@pytest.mark.parametrize("content", [b"", b'{"class_shares": [1], "prior": "train"}'])
def test_a_damaged_file_of_a_run_is_named(name, content, tmp_path):
    run = shutil.copytree(FORMAT_1 / "text", tmp_path / "run")
    (run / name).write_bytes(content)
    with pytest.raises(unshortcut.InputError, match=f"{name} is missing or damaged"):
        unshortcut.evaluate(run, FORMAT_1 / "text-predictions.parquet")
