import runpy
import sys
from functools import partial
from pathlib import Path

import datasets
import pandas as pd
import pytest
import torch
import toys

import unshortcut
from unshortcut.data import made_up

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(("script", "outputs"), [("trainer_script.py", 1), ("pytorch_loop.py", 0)])
def test_the_examples_wean_a_model_off_its_shortcut(script, outputs, run, tickets, tmp_path, monkeypatch):
    baseline = run.path / "models" / "baseline-seed0"
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(
        sys,
        "argv",
        [script, str(tickets / "train.csv"), str(baseline), *[str(tmp_path)] * outputs],
    )
    names = runpy.run_path(str(EXAMPLES / script))

    rows, model = pd.read_csv(tickets / "shifted.csv"), names["model"].cpu().eval()
    with torch.no_grad():
        logits = model(
            **names["tokenizer"](list(rows["message"]), list(rows["footer"]), padding=True, return_tensors="pt")
        ).logits
    accuracy = (logits.argmax(-1).numpy() == pd.factorize(rows["label"], sort=True)[0]).mean()
    assert accuracy > run.results.tests["shifted"].models["baseline"].accuracy.by_seed[0] + 0.2


@pytest.mark.parametrize("script", ["trainer_script.py", "pytorch_loop.py", "reward_trainer.py"])
def test_the_three_marked_lines_are_all_that_an_example_has_of_this_package(script):
    lines = (EXAMPLES / script).read_text().splitlines()
    marked = [line for line in lines if line.endswith("  # changed")]
    assert set(marked) >= {line for line in lines if "unshortcut" in line}
    assert len(marked) == 3


def test_the_reward_trainer_example_gives_trl_a_margin_against_length(tmp_path, monkeypatch):
    import trl

    made_up.replies(200, agreement=0.8, seed=0).to_json(path := tmp_path / "rows.jsonl", orient="records", lines=True)
    model = toys.save_decoder(tmp_path / "model", "llama", num_labels=1)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(trl, "RewardConfig", partial(trl.RewardConfig, max_steps=2))
    monkeypatch.setattr(sys, "argv", ["reward_trainer.py", str(path), str(model), str(tmp_path / "out")])
    rows = runpy.run_path(str(EXAMPLES / "reward_trainer.py"))["trainer"].train_dataset.to_pandas()

    unshortcut.audit(path, shortcuts="length", export=tmp_path / "exported.parquet")
    assert rows["margin"].tolist() == pytest.approx(pd.read_parquet(tmp_path / "exported.parquet")["margin"].tolist())
    assert (tmp_path / "out" / "model.safetensors").exists()
