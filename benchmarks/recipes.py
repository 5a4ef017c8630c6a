"""The tables of the two papers, at full size, for a GPU. Each prints its figures, and keeps them in RUNS/NAME.csv.

docs/methods.md says what the data folder must hold. Repeat a command to resume it.
"""

import json
import shlex
import subprocess
import sys
from itertools import product

import pandas as pd
from common import CALIBRATORS, PAPER_LOSSES, parser

FIVE_RUNS = " ".join(f"--seed {seed}" for seed in range(5))
BERT = "--model google-bert/bert-base-uncased --ease-in 0"
FEVER = "DATA/fever/train.jsonl.gz --test dev=DATA/fever/dev.jsonl.gz --test symmetric=DATA/fever/symmetric_v1.jsonl.gz"
MNLI = (
    "DATA/mnli/train.jsonl.gz --valid DATA/mnli/dev_matched.jsonl.gz --test matched=DATA/mnli/dev_matched.jsonl.gz "
    "--test mismatched=DATA/mnli/dev_mismatched.jsonl.gz --test hans=DATA/hans/test.jsonl.gz"
)
IMAGENET = "RUNS/nine-train.csv --test ordinary=RUNS/nine-val.csv --challenge imagenet-a=RUNS/nine-a.csv"
RESNET = (
    "--model microsoft/resnet-50 --from-scratch --image-size 224 --epochs 120 --batch-size 128 --learning-rate 1e-3"
)
BAGNET = "texture+model=bagnet+size=224+width=64+depth=2+epochs=120"

NLI_TESTS = (
    "--test snli=DATA/snli/test.jsonl.gz --test matched=DATA/mnli/dev_matched.jsonl.gz "
    "--test mismatched=DATA/mnli/dev_mismatched.jsonl.gz --test anli=DATA/anli/dev.jsonl.gz"
)
# At a strength of 0 this is plain training, and it is the run's exported model, which a generator takes as its critic.
ROBERTA = (
    "--model FacebookAI/roberta-base --learning-rate 1e-5 --batch-size 128 --epochs 2 --dropout "
    "--shortcut length --method poe --strength 0 --ease-in 0 --no-baseline"
)
BART = "--model facebook/bart-base --learning-rate 5e-5 --batch-size 128 --epochs 3 --warm-up 0"
# Three epochs of Karpathy's 566,000 captions and as many negatives are 34,000 updates.
TRANSFORMER = "--width 512 --layers 6 --learning-rate 1e-4 --batch-size 100 --epochs 25 --warm-up 34000 --no-rerank"
OBJECTIVES = {"mle": "mle", "implicit": "implicit", "explicit": "explicit --estimator gumbel --gumbel-temperature 1"}

# Positions among ImageNet's 1,000 sorted folders, as Bahng et al. 2020 chose them.
NINE_CLASSES = {
    "dog": [151, 207, 234, 235, 254],
    "cat": range(281, 286),
    "frog": range(30, 33),
    "turtle": range(33, 38),
    "bird": [89, 90, 94, 96, 97],
    "monkey": [372, 373, 374, 375, 378],
    "fish": range(393, 398),
    "crab": range(118, 122),
    "insect": range(306, 311),
}


def mocad(recipe, **other_losses):
    """Each loss with each calibrator. With one shortcut DRiFt is `poe`, unless it has another schedule."""
    losses = dict.fromkeys(PAPER_LOSSES, "") | other_losses
    return {
        f"{loss}-{calibrator}": f"train {recipe} {losses[loss]} --prior uniform --method {loss} "
        f"--calibrator {calibrator} {FIVE_RUNS} --out OUT/{loss}-{calibrator}"
        for loss, calibrator in product(losses, CALIBRATORS)
    }


def cmle_on_pairs(name):
    """RoBERTa on the real rows, and with the rows of each generator. The first is also the critic and the filter."""
    data = f"DATA/{name}/train.jsonl.gz"
    commands = {"plain": f"train {data} {ROBERTA} {NLI_TESTS} --out OUT/plain"}
    for arm, objective in OBJECTIVES.items():
        commands |= {
            f"{arm}-generator": f"generator train {data} {BART} --method {objective} --critic OUT/plain "
            f"--judge facebook/bart-large-mnli --out OUT/{arm}-generator",
            f"{arm}-rows": f"generator augment OUT/{arm}-generator {data} --beams 5 --out OUT/{arm}.jsonl",
            arm: f"train OUT/{arm}.jsonl --input premise --input hypothesis --label label {ROBERTA} {NLI_TESTS} "
            f"--out OUT/{arm}",
        }
    return commands


def cmle_on_captions():
    data = "DATA/coco/train.parquet --valid DATA/coco/dev.parquet --test DATA/coco/test.parquet"
    return {
        arm: f"captioner train {data} --objects DATA/coco/object_synonyms.txt {TRANSFORMER} --method {objective} "
        f"--out OUT/{arm}"
        for arm, objective in ({"plain": "mle --no-negatives"} | OBJECTIVES).items()
    }


TABLES = {
    "mocad-fever": mocad(f"{FEVER} {BERT} --learning-rate 2e-5 --epochs 3 --shortcut only:claim+model=maxpool"),
    "mocad-overlap": mocad(
        f"{MNLI} {BERT} --learning-rate 5e-5 --epochs 3 --shortcut overlap+model=mlp+against-rest=entailment",
        drift="--epochs 6",
    ),
    "mocad-hypothesis": mocad(f"{MNLI} {BERT} --learning-rate 5e-5 --epochs 3 --shortcut only:hypothesis+model=lstm"),
    "mocad-shallow": mocad(f"{MNLI} {BERT} --learning-rate 5e-5 --epochs 5 --shortcut shallow"),
    "mocad-pictures": mocad(f"{IMAGENET} {RESNET} --patience 120 --shortcut {BAGNET}"),
    **{f"cmle-{name}": cmle_on_pairs(name) for name in ("snli", "mnli", "anli")},
    "cmle-captions": cmle_on_captions(),
}


def list_nine_classes(data, runs):
    """A table of paths and labels for each part of ImageNet, whose folders are named by WordNet ids."""
    ids = sorted(path.name for path in (data / "imagenet" / "train").glob("n*") if path.is_dir())
    if len(ids) != 1000:
        sys.exit(f"{data / 'imagenet' / 'train'} must have ImageNet's 1,000 folders, and has {len(ids)}.")
    for part in ("train", "val", "a"):
        rows = [
            {"image": str(path.resolve()), "label": label}
            for label, positions in NINE_CLASSES.items()
            for at in positions
            for path in sorted((data / "imagenet" / part / ids[at]).glob("*.*"))
        ]
        pd.DataFrame(rows).to_csv(runs / f"nine-{part}.csv", index=False)


def words_of(command, data, runs, table):
    folders = {"DATA/": data, "RUNS/": runs, "OUT/": runs / table}

    def located(word):
        return next((word.replace(mark, f"{path}/") for mark, path in folders.items() if mark in word), word)

    return list(map(located, shlex.split(command)))


def figures(results):
    """What the papers' tables show of a command's results."""
    if results["kind"] == "captioner":
        return {name: score["value"] for name, score in results["scores"].items() if score}
    if results["kind"] != "train":
        return {}
    shortcut = results["shortcuts"][0]
    found = {f"shortcut ECE, {name}": value for name, value in shortcut["classwise_ece"].items()}
    found["shortcut accuracy"] = shortcut["accuracy"]["value"]
    for test, model, metric in product(results["tests"], ("baseline", "debiased"), ("accuracy", "unbiased_accuracy")):
        if score := results["tests"][test]["models"].get(model, {}).get(metric):
            found[f"{test} {metric}, {model}"] = score["value"]
    return found


def reproduce(table, data, runs):
    (runs / table).mkdir(parents=True, exist_ok=True)
    if table == "mocad-pictures":
        list_nine_classes(data, runs)
    rows = {}
    for name, command in TABLES[table].items():
        line = [sys.executable, "-m", "unshortcut", *words_of(command, data, runs, table), "--json"]
        if (done := subprocess.run(line, stdout=subprocess.PIPE, check=False)).returncode:
            sys.exit(f"Failed: {shlex.join(line)}")
        if found := figures(json.loads(done.stdout)):
            rows[name] = found
            pd.DataFrame(rows).T.to_csv(runs / f"{table}.csv")
    print(pd.DataFrame(rows).T.to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--show", action="store_true", help="print the commands, and run none")
    given = options.parse_intermixed_args()
    if unknown := [name for name in given.names if name not in TABLES]:
        options.error(f"no table is called {', '.join(unknown)}. Choose from {', '.join(TABLES)}.")
    for each in given.names or TABLES:
        if given.show:
            for command in TABLES[each].values():
                print(shlex.join(["unshortcut", *words_of(command, given.data, given.runs, each)]))
        else:
            reproduce(each, given.data, given.runs)
