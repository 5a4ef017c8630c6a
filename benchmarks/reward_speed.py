"""Training a reward model, beside TRL's RewardTrainer. Needs an idle machine.

Each side has a process of its own, for its peak memory. As in trainer_speed.py, ours is the training alone.
"""

import multiprocessing
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from common import SMALL_RERANKER, main, timed

PAIRS, BATCH, RATE = 320, 16, 1e-4
# TRL drops a pair that is too long, and we truncate it. These fit the model.
MOST_CHARACTERS = 1500


def ours(frame, seconds):
    import numpy as np
    import torch

    from unshortcut.core.options import DataOptions
    from unshortcut.core.settings import ModelChoice, Schedule
    from unshortcut.models import new_classifier
    from unshortcut.models.encoded import Subset
    from unshortcut.tasks.loading import load_examples
    from unshortcut.training.fit import FitEnvironment, fit
    from unshortcut.training.objective import Objective
    from unshortcut.training.optimisers import suited
    from unshortcut.training.validation import ByAccuracy

    cpu, one_row = torch.device("cpu"), np.arange(1)
    with timed(seconds, "all"):
        schema = (data := load_examples(frame, DataOptions())).schema
        model = new_classifier(ModelChoice(name=SMALL_RERANKER), schema.modality, data.classes, 0, target=schema.target)
        encoded = model.encode(data.inputs, cpu, keep=False)
        fit(
            model.trainable,
            encoded,
            data.target.labels,
            objective=Objective(),
            validation=ByAccuracy(Subset(encoded, one_row), data.target.take(one_row)),
            schedule=suited(
                Schedule(epochs=1, learning_rate=RATE, batch_size=BATCH, dropout=False), model.network, cpu
            ),
            seed=0,
            environment=FitEnvironment(device=cpu),
        )
    return len(data)


def trl(frame, seconds, **settings):
    from datasets import Dataset
    from transformers import AutoTokenizer
    from trl import RewardConfig, RewardTrainer

    with tempfile.TemporaryDirectory() as folder, timed(seconds, "all"):
        schedule = {"num_train_epochs": 1, "learning_rate": RATE, "per_device_train_batch_size": BATCH}
        trainer = RewardTrainer(
            SMALL_RERANKER,
            RewardConfig(folder, use_cpu=True, bf16=False, max_length=512, save_strategy="no", **schedule, **settings),
            train_dataset=Dataset.from_pandas(frame.assign(prompt=frame["prompt"] + " [SEP] "), preserve_index=False),
            processing_class=AutoTokenizer.from_pretrained(SMALL_RERANKER, eos_token="[SEP]"),
        )
        trainer.train()
    return len(trainer.train_dataset)


SIDES = {
    "unshortcut": ours,
    "RewardTrainer, defaults": trl,
    "RewardTrainer, no gradient checkpointing or extra padding": partial(
        trl, gradient_checkpointing=False, pad_to_multiple_of=None
    ),
}


def measured(side, frame):
    pairs = SIDES[side](frame, seconds := {})
    return {"rate": pairs / seconds["all"], "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}


def side_by_side(folders):
    frame = folders.frame("alpacaeval/train")
    lengths = frame.map(len)
    fits = lengths["prompt"] + lengths[["chosen", "rejected"]].max(axis=1) <= MOST_CHARACTERS
    frame, figures = frame[fits].sample(PAIRS, random_state=0), {}
    for side in SIDES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            figures[side] = process.submit(measured, side, frame).result()
        ratio = None if side == "unshortcut" else figures["unshortcut"]["rate"] / figures[side]["rate"]
        yield {"side": side, **figures[side], "ratio": ratio}


def tables(folders):
    return {"reward-speed": {"alpacaeval": partial(side_by_side, folders)}}


if __name__ == "__main__":
    main(tables, __doc__)
