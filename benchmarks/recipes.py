"""The papers' full recipes, for a GPU. With --check, each runs for two steps on a few rows, on any machine.

The data folder has the layout of docs/results.md, with the whole data sets in it. For pictures, `animals` stands where
the paper has nine classes of ImageNet.
"""

import shlex
import subprocess
import sys

import pandas as pd
from common import parser

BERT = "--model google-bert/bert-base-uncased --prior uniform --ease-in 0 --method poe --calibrator dirichlet"
MNLI = "train mnli/train.jsonl.gz --test hans=hans/test.jsonl.gz --valid mnli/dev_matched.jsonl.gz "
MNLI += f"{BERT} --learning-rate 5e-5"
RECIPES = {
    "fever": f"train fever/train.jsonl.gz --test symmetric=fever/symmetric_v1.jsonl.gz {BERT} --learning-rate 2e-5 "
    "--epochs 3 --shortcut only:claim+model=maxpool",
    "mnli-overlap": f"{MNLI} --epochs 3 --shortcut overlap+model=mlp+against-rest=entailment",
    "mnli-hypothesis": f"{MNLI} --epochs 3 --shortcut only:hypothesis+model=lstm",
    "mnli-shallow": f"{MNLI} --epochs 5 --shortcut shallow",
    "pictures": "train animals/train.parquet --test animals/test.parquet --model microsoft/resnet-50 --from-scratch "
    "--prior uniform --method poe --shortcut texture+model=bagnet --epochs 120 --batch-size 128 --learning-rate 1e-3 "
    "--seed 0 --seed 1 --seed 2 --seed 3 --seed 4",
    "generator": "generator train snli/train.jsonl.gz --test snli/dev.jsonl.gz --model facebook/bart-base "
    "--critic FacebookAI/roberta-base --judge facebook/bart-large-mnli --method explicit --estimator gumbel "
    "--learning-rate 5e-5 --batch-size 128 --epochs 3 --warm-up 0",
    "captioner": "captioner train coco/train.parquet --test coco/test.parquet --objects coco/object_synonyms.txt "
    "--method explicit --estimator gumbel --width 512 --layers 6 --learning-rate 1e-4 --batch-size 100 --epochs 25",
}
SMALLER = {
    "mnli-shallow": "shallow+rows=24+epochs=1",
    "pictures": "texture+model=bagnet+size=32+folds=2+epochs=1",
}


def located(word, args):
    """A word that names a data file, as its path; for a check, that of a few of its rows."""
    name, _, file = word.rpartition("=")
    if not (path := args.data / file).is_file():
        return word
    if args.check and not file.endswith(".txt"):
        rows = pd.read_parquet(path) if file.endswith(".parquet") else pd.read_json(path, lines=True)
        path = args.runs / "few" / f"{file.replace('/', '-').split('.')[0]}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        rows.sample(64 if "train" in file else 12, random_state=0).to_parquet(path)
    return f"{name}={path}" if name else str(path)


def run(name, args):
    words, out = shlex.split(RECIPES[name]), args.runs / f"recipe-{name}{'-check' * args.check}"
    if args.check:
        if name in SMALLER:
            words[words.index("--shortcut") + 1] = SMALLER[name]
        if name == "pictures":
            words = [*words[: words.index("--seed")], "--image-size", "64"]
        words += ["--max-steps", "2", "--batch-size", "4", *["--judged-inputs", "2"] * (name == "generator")]
    arguments = [located(word, args) for word in words]
    subprocess.run([sys.executable, "-m", "unshortcut", *arguments, "--out", out], check=True)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--check", action="store_true", help="two steps on a few rows")
    given = options.parse_intermixed_args()
    if unknown := [name for name in given.names if name not in RECIPES]:
        options.error(f"no recipe is called {', '.join(unknown)}. Choose from {', '.join(RECIPES)}.")
    for recipe in given.names or RECIPES:
        run(recipe, given)
