"""The exit codes, and that each method, kind of shortcut and kind of result can be had by its documented name."""

import json

import pandas as pd
import pytest
import toys
from released import FORMAT_1
from torch.optim.optimizer import register_optimizer_step_pre_hook

import unshortcut
from unshortcut.core.options import METHODS

pytestmark = pytest.mark.slow

SHORTCUTS = {
    "text": """
        only:footer only:footer+against-rest=billing+folds=2 only:footer+epochs=1+folds=2+model=maxpool
        only:footer+epochs=1+folds=2+model=lstm overlap overlap+epochs=1+folds=2+model=mlp length
        words:office,phone+column=footer column:region order shallow+batch-size=8+epochs=1+rows=16 file:PATH""",
    "picture": "texture texture+depth=1+epochs=1+folds=2+model=bagnet+size=16+width=8 colour border size brightness",
}


@pytest.fixture
def train(tickets, flags, tmp_path):
    pd.read_csv(tickets / "ordinary.csv")[:90].to_csv(few := tmp_path / "few.csv", index=False)
    return ["train", few, *flags, "--shortcut", "length", "--calibrator", "none", "--out", tmp_path / "run"]


def test_the_exit_codes_of_success_failure_bad_input_and_a_finding(cli, train, tickets, tmp_path):
    audit = ["audit", tickets / "ordinary.csv", "--shortcut", "column:footer", "--input", "message"]
    cli(*audit, code=0)
    cli(*train, "--learning-rate", "1e30", code=1)
    cli("audit", tmp_path / "missing.csv", code=2)
    cli(*audit, "--no-such-flag", code=2)
    cli(*audit, "--check", code=3)


def test_each_method_starts_training_by_its_name_and_control_c_exits_130(cli, train, tmp_path):
    def press_control_c(*_):
        raise KeyboardInterrupt

    # No other test has this seed, so no baseline is in the cache and each run reaches an update.
    with register_optimizer_step_pre_hook(press_control_c):
        cli(*train, "--method", "unknown", code=2)
        for method in METHODS:
            cli(*train, "--method", method, "--seed", 130, "--out", tmp_path / method, code=130)


@pytest.mark.parametrize("modality", SHORTCUTS)
def test_each_kind_of_shortcut_takes_its_options(modality, tickets, text_model, image_model, tmp_path):
    if modality == "text":
        rows = pd.read_csv(tickets / "ordinary.csv")[:90]
        rows.join(pd.get_dummies(rows["label"], dtype=float)).to_csv(tmp_path / "given.csv", index=False)
        options = {"inputs": ["message", "footer"], "model": text_model}
    else:
        rows = toys.pictures(60).assign(label=lambda rows: rows["objects"].str[0])[["image", "label"]]
        options = {"texture_model": image_model}
    specs = [spec.replace("PATH", str(tmp_path / "given.csv")) for spec in SHORTCUTS[modality].split()]
    results = unshortcut.audit(rows, shortcuts=specs, device="cpu", **options)
    assert sorted(each.name for each in results.shortcuts) == sorted(specs)


@pytest.mark.parametrize("kind", ["text", "audit", "generator", "captioner"])
def test_results_are_read_only_and_have_the_keys_of_their_json_as_attributes(kind):
    results = unshortcut.load(FORMAT_1 / kind).results
    assert [
        key for key in json.loads((FORMAT_1 / kind / "results.json").read_text()) if not hasattr(results, key)
    ] == []
    with pytest.raises(AttributeError):
        results.notes = []
