"""What training on edits gains and costs, also on rows that the edit did not make."""

import re
import statistics
from functools import partial

import numpy as np
import pandas as pd
import torch
from common import SEEDS, SMALL_RERANKER, interval_of_gain, main, scores, tested_on, trained, with_spread

from unshortcut import edits, lexicon
from unshortcut.models import saved_classifier
from unshortcut.runs.folder import RunFolder

MODELS = "baseline", "debiased"
SMALL = ["--model", SMALL_RERANKER, "--epochs", 1, "--max-rows", 4000, *SEEDS]
SWAP = "swap:identity+weight=20"
REORDER_QUESTIONS = "reorder:question2+from=duplicate+label=different"
REORDER_HYPOTHESES = "reorder:hypothesis+label=neutral"
# No edit knows these. Each is an adjective and a noun, with a plural in -s.
LEFT_OUT = ["afghan", "baptist", "cuban", "egyptian", "greek", "kenyan", "lutheran", "methodist", "somali", "ukrainian"]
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


def with_terms_left_out(texts):
    """The texts that name a religion, an ethnicity or a nationality, before and after it is replaced."""
    groups = [group for kind in ("religion", "ethnicity", "nationality") for group in lexicon.IDENTITIES[kind]]
    endings = {form: "s" * (form == group.plural) for group in groups for form in group if form}
    terms = sorted(endings.keys() - lexicon.EVERYDAY_ADJECTIVES, key=lambda term: (-len(term), term))
    pattern = re.compile(rf"\b({'|'.join(terms)})\b")
    before = [text for text in texts if pattern.search(text)]
    after = [
        pattern.sub(lambda match, new=LEFT_OUT[row % len(LEFT_OUT)]: new + endings[match[0]], text)
        for row, text in enumerate(before)
    ]
    return pd.DataFrame({"text": before}), pd.DataFrame({"text": after})


def identity(folders, test="test", *options):
    run, comments = folders.runs / f"editing-identity-{test}", folders.frame(f"hatexplain/{test}")[["text"]]
    data, ordinary = folders.whole("hatexplain/train"), tested_on(ordinary=folders.whole(f"hatexplain/{test}"))
    templates = ["--challenge", f"templates={folders.sampled('identity/test', 4000)}", "--group", "identity"]
    results = trained(data, "--edit", SWAP, *(options or SMALL), *ordinary, *templates, "--out", run)
    swapped = edits.build("swap:identity", comments, RunFolder(run).manifest().schema.modality)
    made = swapped.apply(comments.to_dict("records"), seed=0)
    _, first = np.unique(made.sources, return_index=True)
    pairs = {
        "flips": (comments.iloc[made.sources[first]], pd.DataFrame(made.rows).iloc[first]),
        "left_out": with_terms_left_out(comments["text"]),
    }
    for model in MODELS:
        scored, row = scores(results, model), {"model": model}
        row |= with_spread("accuracy", scored["ordinary"]["accuracy"]) | with_spread("auc", scored["templates"]["auc"])
        row |= with_spread("gap", scored["templates"]["gaps"]["toxic"]["matched_false_positive"])
        for name, (before, after) in pairs.items():
            row |= share(name, answers(run, model, before) != answers(run, model, after))
        yield row


def questions(folders):
    """The first 1,000 dev rows chose the edit's options."""
    run, test = folders.runs / "editing-questions", folders.sampled("qqp/dev", 2000, skip=1000)
    results = trained(folders.whole("qqp/train"), "--edit", REORDER_QUESTIONS, *SMALL, "--test", test, "--out", run)
    real = pd.read_json(test, lines=True)
    turned = real["question2"].map(lambda text: AROUND_A_PREPOSITION.sub(r"\1 \5 \3 \4\2", text, count=1))
    real, turned = real[turned != real["question2"]], turned[turned != real["question2"]]
    sentences = folders.frame("min2020/large")[400:]
    pairs = {
        "duplicates": real.assign(question2=turned)[real["label"] == "duplicate"],
        "own": real.assign(question1=real["question2"], question2=turned),
        "parsed": sentences.rename(columns={"premise": "question1", "hypothesis": "question2"}),
        "real": real[real["label"] == "duplicate"],
        "same": real.assign(question1=real["question2"]),
    }
    print({name: len(rows) for name, rows in pairs.items()})
    for model in MODELS:
        (scored,) = scores(results, model).values()
        row = {"model": model, **with_spread("accuracy", scored["accuracy"])}
        for name, rows in pairs.items():
            row |= share(name, answers(run, model, rows) == "duplicate")
        yield row


def tables(folders):
    return {
        "editing-identity": {"hatexplain": partial(identity, folders)},
        "editing-questions": {"qqp": partial(questions, folders)},
    }


if __name__ == "__main__":
    main(tables, __doc__)
