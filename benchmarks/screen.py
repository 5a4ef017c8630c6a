"""Every method and idea, with one seed. Defaults are chosen on the rows held out of the training file, `held_out`."""

import shutil

from common import MINILM, arguments, record, test_figures, trained, unshortcut

args = arguments(__doc__)
TEXT = ["--model", MINILM, "--max-rows", 10_000, "--epochs", 1]
DATA = {
    "fever": ("fever/train.jsonl.gz", "fever/symmetric_v1.jsonl.gz", [*TEXT, "--prior", "uniform"]),
    "snli": ("snli/train.jsonl.gz", "snli/test_hard.jsonl.gz", TEXT),
    "mnli": ("mnli/train.jsonl.gz", "hans/test.jsonl.gz", TEXT),
    "bar": ("bar/train.parquet", "bar/test.parquet", ["--freeze", "--image-size", 128]),
}
SHORTCUTS = {"fever": "only:claim", "snli": "only:hypothesis", "bar": "texture"}
NEIGHBOURS = ["example-reweight", "focal", "confidence-regularisation", "jtt", "group-dro", "dfr"]
IDEAS = {
    "poe": ["--method", "poe"],
    "hard-rows": ["--method", "hard-rows"],
    "hard-rows-strength-0.5": ["--method", "hard-rows", "--strength", 0.5],
    "hard-rows-strength-0": ["--method", "hard-rows", "--strength", 0],
    "hard-rows-max-cost-1": ["--method", "hard-rows", "--max-cost", 1],
    "poe-max-cost-1": ["--method", "poe", "--max-cost", 1],
}
MNLI_SHORTCUTS = {
    "overlap": "overlap+model=mlp+against-rest=entailment",
    "hypothesis": "only:hypothesis+model=lstm",
    "shallow": "shallow",
}


def screen(data, name, shortcut, *options):
    def measure():
        train, challenge, common = DATA[data]
        run = args.runs / f"screen-{data}-{name}"
        figures = trained(args.data / train, "--shortcut", shortcut, *common, *options, "--out", run)
        scored, _, _ = unshortcut("evaluate", run, "--test", f"challenge={args.data / challenge}")
        figures["tests"]["challenge"] = test_figures(scored["tests"]["challenge"])
        shutil.rmtree(run)
        return figures

    record(args, f"screen/{data}-{name}", measure)


for data, shortcut in SHORTCUTS.items():
    for name, options in IDEAS.items():
        screen(data, f"idea-{name}", shortcut, *options)
for data in ("bar", "fever"):
    for method in NEIGHBOURS:
        screen(data, f"neighbour-{method}", SHORTCUTS[data], "--method", method)
for method in ("poe", "inverse-reweight", "learned-mixin"):
    for calibrator in ("none", "temperature", "dirichlet"):
        options = ["--method", method, "--calibrator", calibrator]
        screen("fever", f"grid-{method}-{calibrator}", "only:claim+model=maxpool", *options)
for name, shortcut in MNLI_SHORTCUTS.items():
    for calibrator in ("none", "dirichlet"):
        screen("mnli", f"{name}-{calibrator}", shortcut, "--method", "poe", "--calibrator", calibrator)
