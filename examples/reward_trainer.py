"""An ordinary TRL `RewardTrainer` script, freed of length bias by adding the three marked lines.

python examples/reward_trainer.py DATA.jsonl MODEL OUT, where DATA has the columns prompt, chosen and rejected.
"""

import sys

import numpy as np
from datasets import Dataset
from trl import RewardConfig, RewardTrainer

import unshortcut  # changed

path, name, out = sys.argv[1:]
rows = Dataset.from_json(path)

# TRL subtracts a row's margin from the difference of its scores. This one makes its loss the product of experts.
by_length = unshortcut.shortcut_probabilities(rows, "length")  # changed
rows = rows.add_column("margin", np.log(by_length["rejected"] / by_length["chosen"]))  # changed

trainer = RewardTrainer(name, RewardConfig(out, bf16=False), train_dataset=rows)
trainer.train()
trainer.save_model()
