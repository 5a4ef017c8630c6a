"""Every method and idea, with one seed and a small model. Nothing is chosen on `challenge`."""

import shutil

from common import SMALL_RERANKER, arguments, record, sampled, test_figures, tested_on, trained, unshortcut

args = arguments(__doc__)
TEXT = ["--model", SMALL_RERANKER, "--epochs", 1]
DATA = {
    "fever": ("only:claim", [*TEXT, "--max-rows", 4800, "--prior", "uniform"]),
    "snli": ("only:hypothesis", [*TEXT, "--max-rows", 8000]),
    "mnli": ("overlap", [*TEXT, "--max-rows", 4800]),
    "bar": ("texture", ["--freeze", "--image-size", 128]),
}
TEXT_TESTS = {
    "fever": ("fever/dev", "fever/symmetric_v1"),
    "snli": ("snli/dev", "snli/test_hard"),
    "mnli": ("mnli/dev_mismatched", "hans/test"),
}
TEST_ROWS = 2000
NEIGHBOURS = ["example-reweight", "focal", "confidence-regularisation", "jtt", "group-dro", "dfr"]
IDEAS = {
    "poe": ["--method", "poe", "--strength", 1],
    "poe-strength-0.7": ["--method", "poe", "--strength", 0.7],
    "poe-max-cost-1": ["--method", "poe", "--strength", 1, "--max-cost", 1],
}
IDEAS_UNDER_A_ROW_LIMIT = {
    f"hard-rows-strength-{strength}": ["--method", "hard-rows", "--strength", strength] for strength in (1, 0.7, 0)
}
SECOND_SHORTCUTS = {
    "fever": "only:claim+model=maxpool",
    "snli": "only:hypothesis+model=maxpool",
    "mnli": "overlap+model=mlp",
}
MNLI_SHORTCUTS = {
    "overlap": "overlap+model=mlp+against-rest=entailment",
    "hypothesis": "only:hypothesis+model=lstm",
    "shallow": "shallow",
}


def on_texts(data, run, *options):
    dev, challenge = (sampled(args, name, TEST_ROWS) for name in TEXT_TESTS[data])
    return trained(
        args.data / data / "train.jsonl.gz", *tested_on(dev=dev, challenge=challenge), *options, "--out", run
    )


def on_pictures(data, run, *options):
    """BAR has no development set, so the run holds rows out, and the challenge is scored afterwards."""
    figures = trained(args.data / data / "train.parquet", *options, "--out", run)
    scored, _, _ = unshortcut("evaluate", run, *tested_on(challenge=args.data / data / "test.parquet"))
    figures["tests"]["challenge"] = test_figures(scored["tests"]["challenge"])
    return figures


def screen(data, name, *options, shortcut=None):
    def measure():
        usual_shortcut, common = DATA[data]
        run, train = args.runs / f"screen-{data}-{name}", on_texts if data in TEXT_TESTS else on_pictures
        figures = train(data, run, "--shortcut", shortcut or usual_shortcut, *common, *options)
        shutil.rmtree(run)
        return figures

    record(args, f"screen/{data}-{name}", measure)


for data in DATA:
    for name, options in (IDEAS if data == "bar" else IDEAS | IDEAS_UNDER_A_ROW_LIMIT).items():
        screen(data, f"idea-{name}", *options)
for data, second in SECOND_SHORTCUTS.items():
    screen(data, "stronger-shortcut", "--shortcut", second)
for data in ("bar", "fever"):
    for method in NEIGHBOURS:
        screen(data, f"neighbour-{method}", "--method", method)
for method in ("poe", "inverse-reweight", "learned-mixin"):
    for calibrator in ("none", "temperature", "dirichlet"):
        options = ["--method", method, "--calibrator", calibrator]
        screen("fever", f"grid-{method}-{calibrator}", *options, shortcut="only:claim+model=maxpool")
for name, shortcut in MNLI_SHORTCUTS.items():
    for calibrator in ("none", "dirichlet"):
        screen("mnli", f"{name}-{calibrator}", "--method", "poe", "--calibrator", calibrator, shortcut=shortcut)
