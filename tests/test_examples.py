import runpy
import sys
from pathlib import Path

import datasets
import pandas as pd
import pytest
import torch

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
    assert accuracy > run.results.tests["shifted"].models["baseline"].accuracy.by_seed[0] + 0.1
    assert (EXAMPLES / script).read_text().count("  # changed") == 3
