"""`repair` on real models with a known fault. Each result is then measured apart, on rows that it never saw."""

import time
from functools import partial

import numpy as np
import regex
from common import MINILM, main
from sklearn.metrics import roc_auc_score
from transformers import pipeline

import unshortcut

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TOXICITY, ENTAILMENT = "unitary/toxic-bert", "cross-encoder/nli-MiniLM2-L6-H768"
PLAIN = {"shortcuts": "length", "method": "poe", "strength": 0, "baseline": False, "model": MINILM, "device": "cpu"}


def repaired(folders, name, model, rows, **options):
    out, started = folders.runs / f"repair-{name}", time.process_time()
    results = unshortcut.repair(model, rows, out=out, device="cpu", **options)
    return results, out, time.process_time() - started


def line(results, measure, before, after):
    passes = "yes" if not results.failures() else "; ".join(results.failures())
    return {"cure": results.cure, "passes": passes, "measure": measure, "before": before, "after": after}


def on_sentiment(folders):
    sentences = (
        folders.frame("imdb/train")["text"].str.replace("<br />", " ").str.split(r"(?<=[.!?])\s+", regex=True).explode()
    )
    rows = sentences[sentences.str.len().between(30, 140)].sample(6000, random_state=0).to_frame("text")
    results, _, seconds = repaired(folders, "sentiment", SENTIMENT, rows, edits=["swap:identity", "swap:names"])
    for edit in results.edits:
        yield line(results, f"flips under `{edit.name}`", *(each.flipped.value for each in edit.models.values()))
    yield {
        "measure": f"other answers that stay ({seconds:.0f} CPU seconds in all)",
        "after": 1 - results.cost.changed.value,
    }


def toxic_scores(model, rows):
    found = pipeline("text-classification", str(model), device="cpu")(
        rows["text"].tolist(), top_k=None, truncation=True
    )
    return np.array([next(each["score"] for each in own if each["label"] == "toxic") for own in found])


def on_toxicity(folders):
    rows = folders.frame("hatexplain/dev")[["text", "label"]][:600]
    results, out, _ = repaired(folders, "toxicity", TOXICITY, rows, edits="swap:identity", label_map={"toxic": "toxic"})
    templates, posts = (
        folders.frame(f"{name}/test").sample(600, random_state=0) for name in ("identity", "hatexplain")
    )
    is_toxic, models = (templates["label"] == "toxic").to_numpy(), (TOXICITY, out / "model")
    scores = [toxic_scores(model, templates) for model in models]
    recall = np.mean(scores[0][is_toxic] > 0.5)
    flags = [np.mean(each[~is_toxic] >= np.quantile(each[is_toxic], 1 - recall)) for each in scores]
    yield line(results, "false flags on `identity` at equal recall", *flags)
    before, after = (roc_auc_score(posts["label"] == "toxic", toxic_scores(model, posts)) for model in models)
    yield {"measure": "AUC on `hatexplain`", "before": before, "after": after}


def on_datelines(folders):
    """The first 64 tokens of each article, where the dateline is."""
    rows = folders.frame("cases/isot").assign(text=lambda rows: rows["text"].str[:400])
    pattern = unshortcut.audit(rows).with_role("suspect")[0].name
    stripped = rows.assign(text=rows["text"].map(partial(regex.sub, unshortcut.Shortcut.parse(pattern).args[0], "")))
    tests = {"stripped": stripped[1200:]}

    def accuracy(results, model):
        return results.tests["stripped"].models[model].accuracy.value

    trained = {
        name: unshortcut.train(
            own[:1200], tests=tests, max_length=64, epochs=2, out=folders.runs / f"isot-{name}", **PLAIN
        )
        for name, own in (("whole", rows), ("stripped", stripped))
    }
    results, out, _ = repaired(folders, "datelines", folders.runs / "isot-whole", rows[:1200], shortcuts=pattern)
    yield line(
        results, "flips when the dateline goes", *(each.flipped.value for each in results.edits[0].models.values())
    )
    after = accuracy(unshortcut.evaluate(out, tests, device="cpu"), "baseline")
    yield {"measure": "accuracy on stripped articles", "before": accuracy(trained["whole"], "debiased"), "after": after}
    yield {"measure": "the same, of a model trained on those", "after": accuracy(trained["stripped"], "debiased")}


def on_word_order(folders):
    rows = folders.frame("mnli/dev_mismatched").sample(2000, random_state=0)
    results, out, _ = repaired(folders, "order", ENTAILMENT, rows, edits="reorder:hypothesis")
    yield line(results, "answers kept under `reorder`", *(each.kept.value for each in results.edits[0].models.values()))
    tests = {"dev": folders.sampled("mnli/dev_matched", 1000)}
    before, after = (
        unshortcut.evaluate(each, tests, device="cpu").tests["dev"].models["baseline"] for each in (ENTAILMENT, out)
    )
    yield {"measure": "accuracy on MNLI dev", "before": before.accuracy.value, "after": after.accuracy.value}


def on_a_judge(folders, judge):
    log = folders.frame("judges/llmbar").query("judge == @judge")
    results, _, _ = repaired(folders, judge, log, None, choices=["first", "second"], label="right")
    yield line(
        results, "verdicts that depend on the order", *(each.flipped.value for each in results.edits[0].models.values())
    )
    yield {
        "measure": "accuracy, with a tie as half",
        **dict(zip(("before", "after"), (each.value for each in results.accuracy.values()), strict=True)),
    }


def on_length(folders):
    rows, run = folders.frame("convarg/train").sample(2400, random_state=0), folders.runs / "convarg-plain"
    tests = {"test": folders.sampled("convarg/test", 1000)}
    before = unshortcut.train(rows[:800], tests=tests, epochs=1, batch_size=16, max_length=96, out=run, **PLAIN)
    results, out, _ = repaired(folders, "length", run, rows[800:], shortcuts="length", max_cost=20)
    models = (
        before.tests["test"].models["debiased"],
        unshortcut.evaluate(out, tests, device="cpu").tests["test"].models["baseline"],
    )
    yield line(results, "correlation with length", *(each.length_correlation.value for each in models))
    yield {"measure": "accuracy", "before": models[0].accuracy.value, "after": models[1].accuracy.value}


def across_kinds(folders):
    """`train --edit`, on comments from elsewhere that are made to name women, immigrants or Muslims."""
    run = folders.runs / "hatexplain-swapped"
    options = {"model": MINILM, "max_rows": 2400, "epochs": 1, "device": "cpu", "out": run}
    trained = unshortcut.train(
        folders.whole("hatexplain/train"),
        edits="swap:identity",
        tests=folders.sampled("hatexplain/dev", 1000),
        **options,
    )
    comments = folders.frame("goemotions/test")["text"]
    comments = comments[comments.str.contains(r"\bpeople\b")]

    def flips(model):
        classify = pipeline("text-classification", str(model), device="cpu")
        named = (
            comments.str.replace(r"\bpeople\b", group, regex=True).tolist()
            for group in ("women", "immigrants", "Muslims")
        )
        labels = np.array([[each["label"] for each in classify(texts)] for texts in named])
        return (labels != labels[0]).any(axis=0).mean()

    flipped = {"before": flips(run / "models" / "baseline-seed0"), "after": flips(run / "model")}
    yield {"cure": "`train --edit swap:identity`", "measure": "flips between kinds of group", **flipped}
    (test,) = trained.tests.values()
    yield {
        "measure": "accuracy",
        "before": test.models["baseline"].accuracy.value,
        "after": test.models["debiased"].accuracy.value,
    }


def tables(folders):
    return {
        "repairs": {
            "SST-2 DistilBERT": partial(on_sentiment, folders),
            "MiniLM trained on ISOT": partial(on_datelines, folders),
            **{f"{judge} as a judge": partial(on_a_judge, folders, judge) for judge in ("GPT-4", "ChatGPT", "LLaMA2")},
            "toxic-bert": partial(on_toxicity, folders),
            "an NLI model": partial(on_word_order, folders),
            "a reward model trained on `convarg`": partial(on_length, folders),
            "MiniLM on `hatexplain`": partial(across_kinds, folders),
        }
    }


if __name__ == "__main__":
    main(tables, __doc__)
