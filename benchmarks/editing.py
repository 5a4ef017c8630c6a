"""What training on edits gains and costs, also on rows that the edit did not make."""

import re
import statistics
from functools import partial

import numpy as np
import pandas as pd
import torch
from common import RERANKER, SEEDS, main, scores, trained, with_spread

from unshortcut.models import saved_classifier
from unshortcut.runs.folder import RunFolder

MODELS = "baseline", "debiased"
REORDER_QUESTIONS = "reorder:question2+copy-to=question1+from=duplicate+label=different+share=1"
REORDER_HYPOTHESES = "reorder:hypothesis+copy-to=premise+from=entailment+label=neutral+share=1"
# With Min's 1,215 rows in batches of 34, as many updates as without them in batches of 32.
MNLI_ROWS = 19_440
AROUND_A_PREPOSITION = re.compile(
    r"\b(the|an?|my|is|are|of|in|from|on|for) (\w+(?: \w+)??) (than|to|from|for|in|on|of|with|into) "
    r"((?:the |an? |my )?)(\w+(?: \w+)?)(?=\?|,| in | for )",
    re.IGNORECASE,
)


def answers(run, model, rows):
    """The classes that each seed's model gives the rows, (seeds, rows)."""
    manifest, settings = (folder := RunFolder(run)).trained()
    inputs, by_seed = [list(rows[column]) for column in manifest.inputs], []
    for seed in settings.seeds:
        classifier = saved_classifier(folder.model(model, seed, settings), manifest.schema.modality)
        by_seed.append(np.array(classifier.classes)[classifier.logits(inputs, torch.device("cpu")).argmax(axis=1)])
    return np.array(by_seed)


def share(name, is_set):
    by_seed = is_set.mean(axis=1).tolist()
    return with_spread(name, {"value": statistics.fmean(by_seed), "by_seed": by_seed})


def questions(folders):
    """The first 1,000 dev rows and the first 400 of Min's chose the edit's form."""
    run, test = folders.runs / "editing-questions", folders.sampled("qqp/dev", 2000, skip=1000)
    rows = [folders.sampled("qqp/train", 2000), "--valid", folders.sampled("qqp/dev", 200), "--test", test]
    results = trained(*rows, "--edit", REORDER_QUESTIONS, "--model", RERANKER, "--epochs", 1, *SEEDS, "--out", run)
    real = pd.read_json(test, lines=True)
    turned = real["question2"].map(lambda text: AROUND_A_PREPOSITION.sub(r"\1 \5 \3 \4\2", text, count=1))
    real, turned = real[turned != real["question2"]], turned[turned != real["question2"]]
    real, turned = real[:300], turned[:300]
    sentences = folders.frame("min2020/large")[400:700]
    pairs = {
        "own": real.assign(question1=real["question2"], question2=turned),
        "parsed": sentences.rename(columns={"premise": "question1", "hypothesis": "question2"}),
        "duplicates": real.assign(question2=turned)[real["label"] == "duplicate"],
        "same": real.assign(question1=real["question2"]),
    }
    for model in MODELS:
        (scored,) = scores(results, model).values()
        row = {"model": model, **with_spread("accuracy", scored["accuracy"])}
        for name, asked in pairs.items():
            row |= share(name, answers(run, model, asked) == "duplicate")
        yield row


def on_hans(folders, name, train, *options):
    run, hans = folders.runs / f"editing-{name}", pd.read_json(folders.sampled("hans/test", 3000), lines=True)
    dev = ["--valid", folders.sampled("mnli/dev_mismatched", 200), "--test", folders.sampled("mnli/dev_matched", 2000)]
    results = trained(train, *dev, "--model", RERANKER, "--epochs", 1, *options, "--out", run)
    for model in results["training"]:
        (scored,) = scores(results, model).values()
        is_right = (answers(run, model, hans) == "entailment") == (hans["label"] == "entailment").to_numpy()
        row = {"model": name if model == "debiased" else model, **with_spread("dev", scored["accuracy"])}
        for (heuristic, label), rows in hans.groupby(["heuristic", "label"]).indices.items():
            row |= share(f"{heuristic}_{label.replace('-', '_')}", is_right[:, rows])
        yield row | share("hans", is_right)


def reordered_hypotheses(folders):
    return on_hans(folders, "reorder", folders.sampled("mnli/train", MNLI_ROWS), "--edit", REORDER_HYPOTHESES)


def with_mins_rows(folders):
    """A shortcut at a strength of 0 leaves training plain."""
    own, train = pd.read_json(folders.sampled("mnli/train", MNLI_ROWS), lines=True), folders.runs / "mnli-min.jsonl"
    both = pd.concat([own, folders.frame("min2020/large")]).sample(frac=1, random_state=0)
    both.to_json(train, orient="records", lines=True)
    plainly = ["--shortcut", "order", "--strength", 0, "--no-baseline"]
    return on_hans(folders, "min2020", train, *plainly, "--batch-size", 34)


def tables(folders):
    return {
        "editing-questions": {"qqp": partial(questions, folders)},
        "editing-hans": {
            "reorder": partial(reordered_hypotheses, folders),
            "min2020": partial(with_mins_rows, folders),
        },
    }


if __name__ == "__main__":
    main(tables, __doc__)
