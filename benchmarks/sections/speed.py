"""Time and memory."""

from sections.cells import percent, read, table


def speeds(name):
    rates = read(f"speed/{name}")["rows_a_second"]
    return [
        [side, f"{rate:.0f}", f"{rates['ours'] / rate:.2f}" if side != "ours" else ""] for side, rate in rates.items()
    ]


def section():
    stock, start, steps = read("speed/training"), read("speed/start-up"), read("speed/objectives")["over_mle"]
    step_times = ", ".join(f"{name} {ratio:.2f}" for name, ratio in steps.items() if name != "mle")
    return f"""\
## Speed

From `speed.py`, on an idle machine, each comparison within one run. Training is MiniLM on 3,200 SNLI rows in batches of
32, with dropout, in float32, from the same weights. Accuracy is on 1,000 dev rows, with one seed.

{table(["Training", "rows a second", "ours over it", "accuracy"], [[*row, percent(stock["accuracy"][row[0]])] for row in speeds("training")])}

Counting only the products of real tokens with the layers' weights, ours runs at {stock["share_of_matrix_multiply_rate"]:.0%} of the machine's rate on large matrices.

{table(["Predicting 2,000 rows", "rows a second", "ours over it"], speeds("predicting"))}

- `--help` takes {read("speed/help-time")["seconds"]:.2f} s.
- The shortcut model and its calibration on all of FEVER take {read("speed/shortcut-share")["share_of_training"]:.1%} of the time of the README's two trainings,
  which was extrapolated from 20 updates.
- A run of one update on a million rows, from an empty cache, takes {start["1000000"]["seconds"]:.0f} s, which is \
{start["1000000"]["seconds"] / start["100000"]["seconds"]:.1f} times as long as on 100,000, and at most {start["1000000"]["peak_memory_gb"]:.2f} GB.
- A generator's update takes this many times as long as with MLE: {step_times}.
"""
