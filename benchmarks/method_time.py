"""Each method's time, over that of plain training on the same rows in the same run. Needs an idle machine."""

import os
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import torch
from common import SMALL_RERANKER, arguments, empty_cache, record, sampled, timed

import unshortcut
from unshortcut.data.examples import load_examples
from unshortcut.methods import METHODS, find_method
from unshortcut.methods.base import Guidance
from unshortcut.methods.blend import within_cost
from unshortcut.methods.workbench import Workbench
from unshortcut.runs.folder import RunFolder
from unshortcut.settings import Reading
from unshortcut.training.fit import Session
from unshortcut.training.objective import Objective

args = arguments(__doc__)
TRAINING_ROWS, VALIDATION_ROWS = 1600, 320


def prepared(folder):
    """A workbench whose baseline is trained, and the guidance for its rows."""
    rows = pd.read_json(sampled(args, "snli/train", TRAINING_ROWS + VALIDATION_ROWS), lines=True, dtype=False)
    shortcut = unshortcut.shortcut_probabilities(rows, "only:hypothesis").to_numpy()
    parts = rows[:TRAINING_ROWS], rows[TRAINING_ROWS:]
    options = {"shortcuts": "only:hypothesis", "model": SMALL_RERANKER, "epochs": 1, "device": "cpu"}
    unshortcut.train(parts[0], valid=parts[1], tests=parts[1], max_steps=1, out=folder.path, **options)
    _, settings = folder.trained()
    train, valid = (load_examples(part, Reading()) for part in parts)
    bench = Workbench(
        train=train,
        valid=valid,
        settings=replace(settings, schedule=replace(settings.schedule, max_steps=None)),
        seed=0,
        session=Session(device=torch.device("cpu")),
        baseline_folder=folder.model("baseline", 0, settings),
        valid_shortcut=shortcut[TRAINING_ROWS:],
    )
    return bench, Guidance(shortcut[:TRAINING_ROWS], train.labels, "train", "text")


def measure():
    with empty_cache() as env:
        os.environ.update(env)
        bench, guidance = prepared(RunFolder(f"{env['UNSHORTCUT_CACHE']}/run"))
        recipes = {name: partial(find_method(name).run, guidance, bench) for name in METHODS if name != "drift"}
        recipes["poe-max-cost-1"] = lambda: within_cost(recipes["poe"](), bench, guidance, 1)
        plainly, taken = partial(bench.fit, Objective()), {}
        for name, recipe in {"before": plainly, **recipes, "after": plainly}.items():
            with timed(taken, name):
                recipe()
    plain = [taken.pop("before"), taken.pop("after")]
    return {"plain_seconds": plain, "over_plain": {name: each / np.mean(plain) for name, each in taken.items()}}


record(args, "speed/methods", measure)
