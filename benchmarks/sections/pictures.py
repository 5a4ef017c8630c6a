"""Debiasing pictures."""

from sections.cells import CALIBRATORS, LOSSES, read, spread, table


def picture_row(title, run, model):
    ordinary, shifted = (run["tests"].get(name, {}).get("models", {}).get(model) for name in ("ordinary", "shifted"))
    cells = [title, spread(ordinary["accuracy"]), spread(ordinary.get("unbiased_accuracy"))]
    return [*cells, spread(shifted["accuracy"])] if shifted else cells


def picture_table(rows):
    return table(["Model", "ordinary", "unbiased", "shifted"][: len(rows[0])], rows)


def grid(name):
    runs = {
        f"{title}, {each}": read(f"images/grid-{name}-{method}-{each}")
        for method, title in LOSSES.items()
        for each in CALIBRATORS
    }
    baseline = picture_row("baseline", next(iter(runs.values())), "baseline")
    return picture_table([baseline, *(picture_row(title, run, "debiased") for title, run in runs.items())])


def section():
    bar, scratch = read("images/first-run"), read("images/scratch-bar")
    return f"""\
## Pictures

From `images.py`. The three seeds of the [BAR run](#bar) took {bar["seconds"]:.0f} s from an empty cache, in {bar["peak_memory_gb"]:.1f} GB.

### Each loss with each calibrator

MoCaD's Table 2, on frozen features. For BAR, a fifth of the training file is held out as the ordinary test set.

{grid("bar")}

Animals, at their own 64 pixels, have no shifted set. ResNet-50 saw these photographs in its own training.

{grid("animals")}

### From scratch

BAR again, with a four-block ResNet at 48 pixels for 15 epochs of AdamP, and PoE with a BagNet at 32 pixels.

{picture_table([picture_row(name, scratch, name) for name in ("baseline", "debiased")])}
"""
