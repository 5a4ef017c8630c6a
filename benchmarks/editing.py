"""What training on edits gains and costs, with the two-layer model on one epoch of 8,000 rows."""

from functools import partial

from common import SMALL_RERANKER, main, scores, trained, with_spread


def with_edit(folders, data, test, inputs, edit, seeds):
    columns = [word for name in inputs for word in ("--input", name)]
    recipe = ["--model", SMALL_RERANKER, "--epochs", 1, "--max-rows", 8000, *(f"--seed={n}" for n in range(seeds))]
    places = ["--test", folders.whole(f"{data}/{test}"), "--out", folders.runs / f"editing-{data}"]
    results = trained(folders.whole(f"{data}/train"), *columns, "--edit", edit, *recipe, *places)
    for model, effect in results["edits"][0]["models"].items():
        (own,) = scores(results, model).values()
        under_edit = {name: effect[name]["value"] for name in ("flipped", "control", "kept") if effect[name]}
        yield {"model": model, **with_spread("accuracy", own["accuracy"]), "auc": own["auc"]["value"], **under_edit}


def tables(folders):
    reorder = "reorder:question2+from=duplicate+label=different"
    return {
        "editing": {
            "hatexplain": partial(with_edit, folders, "hatexplain", "test", ["text"], "swap:identity", 3),
            "qqp": partial(with_edit, folders, "qqp", "dev", ["question1", "question2"], reorder, 1),
        }
    }


if __name__ == "__main__":
    main(tables, __doc__)
