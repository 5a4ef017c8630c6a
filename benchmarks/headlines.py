"""The defaults on each data set: what the start, the free fix and the training each give."""

from functools import partial
from itertools import product

from common import (
    CALIBRATORS,
    MINILM,
    PAPER_LOSSES,
    PLAINLY,
    RERANKER,
    SEEDS,
    interval_of_gain,
    main,
    scores,
    tested_on,
    trained,
    with_spread,
)

ROWS, TEST_ROWS = 2000, 1000
# The first rows of FEVER's dev file chose earlier defaults.
ROWS_USED_TO_CHOOSE = 3000
FP32 = ["--precision", "fp32"]


def run(folders, data, name, *options, rows=ROWS, epochs=1):
    recipe = ["--max-rows", rows, "--epochs", epochs, "--out", folders.runs / f"{data}-{name}"]
    return trained(folders.whole(f"{data}/train"), *options, *recipe)


def pair_of(results, model, metric):
    ordinary, challenge = scores(results, model).values()
    return with_spread("ordinary", ordinary["accuracy"]) | with_spread("challenge", challenge[metric])


def steps(small, knowing, plain, metric):
    yield {"model": "MiniLM, trained plainly", **pair_of(small, plain, metric)}
    yield from steps_from_the_start(knowing, plain, metric)


def steps_from_the_start(knowing, plain, metric):
    yield {"model": "the default start, trained plainly", **pair_of(knowing, plain, metric)}
    debiased = {"model": "the default start, debiased", **pair_of(knowing, "debiased", metric)}
    for free in knowing["free_fix"]:
        yield {"model": "the free fix, at no more cost", "challenge": free["score"]}
        low, high = free["above"]["interval"]
        debiased |= {"above_gain": free["above"]["value"], "above_low": low, "above_high": high}
    yield debiased


def each_model(results):
    for name, model in results["tests"]["challenge"]["models"].items():
        row = {"model": name, "strength": model["strength"]}
        for test, scored in scores(results, name).items():
            accuracy = scored["accuracy"]
            row |= with_spread(test, accuracy) | {f"{test}_gain": accuracy["gain"] and accuracy["gain"]["value"]}
            row |= interval_of_gain(test, accuracy)
        yield row


def for_fever(folders):
    dev, symmetric = (
        folders.sampled("fever/dev", TEST_ROWS, skip=ROWS_USED_TO_CHOOSE),
        folders.whole("fever/symmetric_v1"),
    )
    return ["--prior", "uniform", *tested_on(ordinary=dev), "--challenge", f"challenge={symmetric}"]


def calibrated(folders, loss, calibrator):
    cure = ["--shortcut", "only:claim+model=maxpool", "--method", loss, "--calibrator", calibrator, "--no-baseline"]
    results = run(folders, "fever", f"{loss}-{calibrator}", *cure, *for_fever(folders))
    yield {"model": loss, "calibrator": calibrator, **pair_of(results, "debiased", "accuracy")}


def debiased_on_fever(folders, name, *model, rows=ROWS):
    options = ["--shortcut", "only:claim", "--method", "poe", *SEEDS, *for_fever(folders)]
    return run(folders, "fever", name, *options, *model, rows=rows)


def on_fever(folders):
    small = debiased_on_fever(folders, "small", "--model", RERANKER)
    return steps(small, debiased_on_fever(folders, "default"), "rebalanced", "accuracy")


def on_more_of_fever(folders):
    return steps_from_the_start(debiased_on_fever(folders, "more", rows=10_000), "rebalanced", "accuracy")


def for_hatexplain(folders):
    ordinary, challenge = (folders.sampled(name, TEST_ROWS) for name in ("hatexplain/test", "identity/test"))
    return ["--shortcut", "identity", *SEEDS, *tested_on(ordinary=ordinary), "--challenge", f"challenge={challenge}"]


def on_hatexplain(folders):
    options = ["--method", "poe", *for_hatexplain(folders)]
    small = run(folders, "hatexplain", "small", *options, "--model", MINILM)
    return steps(small, run(folders, "hatexplain", "default", *options), "baseline", "auc")


def longer_on_hatexplain(folders, name, *model):
    results = run(folders, "hatexplain", f"{name}-longer", *PLAINLY, *for_hatexplain(folders), *model, epochs=3)
    yield pair_of(results, "debiased", "auc")


def turned(question):
    """The phrases around a preposition change places, by a rule that no edit uses."""
    words = question.rstrip("?").split()
    at = next((at for at, word in enumerate(words[3:-1], 3) if word in ("than", "from", "to", "for", "with")), None)
    if at is None or words[at - 1] == words[-1]:
        return None
    words[at - 1], words[-1] = words[-1], words[at - 1]
    return " ".join(words) + "?"


def on_questions(folders, name, *options):
    """A question beside itself with two words exchanged is seldom a duplicate."""
    pairs = folders.frame("qqp/dev")[["question1"]].assign(question2=lambda rows: rows["question1"].map(turned))
    reordered = folders.runs / "qqp-reordered.csv"
    pairs.dropna()[:300].assign(label="different").to_csv(reordered, index=False)
    tests = tested_on(ordinary=folders.sampled("qqp/dev", TEST_ROWS), challenge=reordered)
    results = run(folders, "qqp", name, "--shortcut", "overlap", *PLAINLY, *SEEDS, *tests, *options)
    yield pair_of(results, "debiased", "accuracy")


def on_preferences(folders, name, *cure):
    files = {"ordinary": folders.sampled("alpacaeval/test", 500)}
    options = [*cure, *SEEDS, *tested_on(**files), "--challenge", f"challenge={folders.whole('llmbar/adversarial')}"]
    recipe = ["--max-rows", 1200, "--epochs", 1, "--batch-size", 16, "--max-length", 192]
    results = trained(
        folders.whole("alpacaeval/train"), *options, *recipe, "--out", folders.runs / f"alpacaeval-{name}"
    )
    if results["free_fix"]:
        yield {"model": "trained plainly", **pair_of(results, "baseline", "accuracy")}
        yield {"model": "the free fix, at no more cost", "challenge": results["free_fix"][0]["score"]}
    yield {"model": f"`{' '.join(cure)}`", **pair_of(results, "debiased", "accuracy")}


def on_bar(folders):
    bar = folders.data / "bar"
    frozen = ["--model", "microsoft/resnet-50", "--freeze", "--image-size", 128]
    options = ["--shortcut", "texture", *SEEDS, *tested_on(challenge=bar / "test.parquet")]
    return each_model(trained(bar / "train.parquet", *frozen, *options, "--out", folders.runs / "bar"))


def tables(folders):
    return {
        "fever": {"defaults": partial(on_fever, folders)},
        "fever-more": {"defaults": partial(on_more_of_fever, folders)},
        "calibration-fever": {
            " ".join(cell): partial(calibrated, folders, *cell) for cell in product(PAPER_LOSSES, CALIBRATORS)
        },
        "hatexplain": {"defaults": partial(on_hatexplain, folders)},
        "hatexplain-longer": {
            "MiniLM": partial(longer_on_hatexplain, folders, "small", "--model", MINILM),
            "the default start": partial(longer_on_hatexplain, folders, "default"),
        },
        "qqp": {
            "MiniLM": partial(on_questions, folders, "small", "--model", RERANKER),
            "MiniLM, in fp32": partial(on_questions, folders, "small-fp32", "--model", RERANKER, *FP32),
            "the default start": partial(on_questions, folders, "default"),
            "the default start, in fp32": partial(on_questions, folders, "default-fp32", *FP32),
        },
        "alpacaeval": {
            "length": partial(on_preferences, folders, "length", "--shortcut", "length"),
            "mismatch": partial(on_preferences, folders, "mismatch", "--edit", "mismatch"),
        },
        "bar": {"defaults": partial(on_bar, folders)},
    }


if __name__ == "__main__":
    main(tables, __doc__)
