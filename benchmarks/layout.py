"""How each result file is shown: the script that measures it, and a template for each column.

In a template, `{x:pct}` is a share in percent, `{x:gain}` a difference in points, and `{x:n}` a whole number. A column
of several templates shows those whose figures the row has.
"""

from typing import NamedTuple


class Table(NamedTuple):
    script: str
    columns: dict[str, str | tuple[str, ...]]


def pct(*names):
    return " / ".join(f"{{{name}:pct}}" for name in names)


def spread(name, form="pct"):
    return f"{{{name}:{form}}}", f" ± {{{name}_sd:{form}}}"


def interval(name, form="gain"):
    return f" ({{{name}_low:{form}}} to {{{name}_high:{form}}})"


def gain(name):
    return f"{{{name}_gain:gain}}" + interval(name)


def models(against="baseline", **tests):
    columns = {"Model": ("{model}", ", strength {strength:.1f}")}
    for name, title in tests.items():
        columns |= {title: spread(name), f"gain on {title} over {against}": gain(name)}
    return columns


def methods(data, ordinary, challenge):
    figures = {ordinary: pct("ordinary"), "shortcut-neutral": pct("neutral"), challenge: pct("challenge")}
    return Table("screen", {data: "`{model}`", **figures})


def rates(title):
    return {title: "{side}", "rows a second": "{rate:n}", "unshortcut's speed-up": "{ratio:.2f}"}


LOSS = {"Model": "`{model}`", "calibrator": "{calibrator}"}
PICTURES = {"ordinary": spread("ordinary"), "unbiased": spread("unbiased")}
NLI = ("entailment", "neutral", "contradiction")
BY_LENGTH = {
    "Model": ("{model}", ", strength {strength:g}"),
    "accuracy": spread("accuracy"),
    "longer wins": spread("longer_wins_accuracy"),
    "shorter wins": spread("shorter_wins_accuracy"),
    "mean of both": pct("mean_of_both"),
    "correlation with length": spread("length_correlation", ".2f"),
}
CAPTION_OVERLAPS = {"CIDEr-D": "cider", "BLEU-4": "bleu4", "ROUGE-L": "rouge_l"}
CAPTION_SHARES = {"CHAIRs": "chair_s", "CHAIRi": "chair_i", "object recall": "object_recall"}
CAPTIONS = {
    "System": "`{system}`",
    **{title: (f"{{{name}:.3f}}", interval(name, "+.3f")) for title, name in CAPTION_OVERLAPS.items()},
    **{title: (pct(name), interval(name)) for title, name in CAPTION_SHARES.items()},
    "words": ("{length:.1f}", interval("length", "+.1f")),
}

TABLES = {
    "fever-whole": Table("headlines", models(ordinary="dev", challenge="symmetric")),
    "snli-whole": Table("headlines", models(ordinary="test", challenge="test_hard")),
    "max-cost": Table(
        "headlines",
        {"Data": "{run}", "blend": "{blend}", "gain on test": gain("ordinary"), "gain on test_hard": gain("challenge")},
    ),
    "fever": Table("headlines", models("rebalanced", ordinary="dev", challenge="symmetric")),
    "snli": Table("headlines", models(ordinary="test", challenge="test_hard")),
    "bar": Table("headlines", models(challenge="shifted")),
    "mnli": Table("headlines", models(ordinary="dev", challenge="HANS")),
    "mnli-deeper": Table("headlines", {"Epochs": "{run}", **models(ordinary="dev", challenge="HANS")}),
    "mnli-overlap": Table(
        "headlines",
        {
            "Training rows": "{rows:n}",
            "with every word of the hypothesis in the premise": "{full_overlap:n}",
            "of those, not entailed": "{not_entailed:n}",
        },
    ),
    "pair-models": Table(
        "headlines",
        {
            "Data": "{data}",
            "Model": "`{model}`",
            **{name: pct(name, f"{name}_neutral") for name in ("baseline", "debiased")},
        },
    ),
    "methods-fever": methods("FEVER", "dev", "symmetric"),
    "methods-snli": methods("SNLI", "dev", "test_hard"),
    "methods-mnli": methods("MNLI", "dev", "HANS"),
    "methods-bar": methods("BAR", "held out", "shifted"),
    "stronger-shortcut": Table(
        "screen",
        {
            "Data": "{run}",
            "bits, linear → both": "{linear_bits:.2f} → {combined_bits:.2f}",
            "dev": pct("ordinary"),
            "challenge": pct("challenge"),
        },
    ),
    "calibration-fever": Table("screen", {**LOSS, "dev": pct("ordinary"), "symmetric": pct("challenge")}),
    "calibration-mnli": Table(
        "screen",
        {
            "Shortcut model": "`{shortcut}`",
            "calibrator": "{calibrator}",
            "calibration error": "{ece:.3f}",
            "dev": pct("ordinary"),
            "HANS": pct("challenge"),
        },
    ),
    "calibration-bar": Table("images", {**LOSS, **PICTURES, "shifted": spread("challenge")}),
    "calibration-animals": Table("images", LOSS | PICTURES),
    "from-scratch": Table("images", {"Model": "{model}", **PICTURES, "shifted": spread("challenge")}),
    "audit": Table(
        "audit",
        {
            "Data": "{run}",
            "Shortcut": "`{shortcut}`",
            "found": "{found}",
            "accuracy": pct("accuracy"),
            "bits": "{bits:z.3f}",
            "calibration error, raw → calibrated": "{raw:.3f} → {calibrated:.3f}",
        },
    ),
    "audit-trials": Table("audit", {"Labels": "{run}", "audits with a finding": "{found:n} of {audits:n}"}),
    "discovery-planted": Table(
        "discovery",
        {
            "Planted": "{run}",
            **{data: f"{{{data}}} ({{{data}_share:pct}} %)" for data in ("imdb", "hatexplain", "goemotions")},
        },
    ),
    "discovery-shuffled": Table(
        "discovery", {"Shuffled labels": "{run}", "audits with a finding": "{found} of {audits}"}
    ),
    "discovery-known": Table(
        "discovery",
        {
            "Data": "{run}",
            "Finding": "{about}",
            "strongest": "{words}",
            "sorted as": "{role}",
            "rows": "{rows:n}",
            "bits": "{bits:.3f}",
        },
    ),
    "discovery-pictures": Table(
        "discovery",
        {
            "Data": "{run}",
            "pictures": "{pictures:n}",
            "in an unusual style": "{unusual}",
            "groups": "{groups}",
            "recall": pct("recall"),
            "precision": pct("precision"),
        },
    ),
    "discovery-speed": Table(
        "discovery",
        {
            "Data": "{run}",
            "rows": "{rows:n}",
            "CPU seconds, without → with": "{before:.1f} → {now:.1f}",
            "ratio": "{ratio:.2f}",
            "peak GB, without → with": "{before_gb:.2f} → {now_gb:.2f}",
        },
    ),
    "neural-shortcuts": Table(
        "audit",
        {
            "Data": "{data}",
            "Shortcut model": "`{run}`",
            "commonest class": pct("majority"),
            "raw confidence": pct("confidence"),
            **{name: f"{pct(name)} / {{{name}_ece:.3f}}" for name in ("none", "temperature", "dirichlet")},
        },
    ),
    "simulation": Table(
        "simulation",
        {
            "Output": "{output}",
            "confounding": "{confounding:.0%}",
            **{f"`{name}`": spread(name, ".2f") for name in ("mle", "implicit", "explicit")},
            "`explicit`, critic blind to the cue": spread("blind", ".2f"),
        },
    ),
    "generators": Table(
        "generators",
        {
            "Writes the": "{target}",
            "objective": "`{method}`",
            "agreement": pct("agreement"),
            "gain over `mle`": gain("agreement"),
            " / ".join(NLI): pct(*NLI),
            "not suggested": pct("not_suggested"),
            "perplexity": "{perplexity:.2f}",
            "strongest habit": '"{habit}", {habit_share:.0%} against {habit_elsewhere:.0%}',
            "peak GB": "{peak_gb:.1f}",
        },
    ),
    "augmenting": Table(
        "generators",
        {
            "Real rows": "{real_rows:n}",
            "candidates": "{candidates:n}",
            "kept": "{kept:n}",
            " / ".join(NLI): " / ".join(f"{{{label}:n}}" for label in NLI),
            "judge agrees": pct("judge_agrees"),
            "hypothesis alone": "{hypothesis_before:pct} → {hypothesis_after:pct}",
            "premise alone": "{premise_before:pct} → {premise_after:pct}",
        },
    ),
    "augmented-classifiers": Table(
        "generators",
        {
            "New rows": "{run}",
            "rows in all": "{rows:n}",
            "SNLI test": (pct("snli"), gain("snli")),
            "SNLI test_hard": (pct("snli_hard"), gain("snli_hard")),
            "MNLI dev": (pct("mnli"), gain("mnli")),
            "ANLI dev": (pct("anli"), gain("anli")),
        },
    ),
    "augmented-debiasing": Table(
        "generators", {"New rows": "{run}", "Model": "{model}", "dev": pct("ordinary"), "test_hard": pct("challenge")}
    ),
    "edited-fever": Table("edited_rows", models("rebalanced", ordinary="dev", challenge="symmetric")),
    "edited-fever-deeper": Table("edited_rows", models("rebalanced", ordinary="dev", challenge="symmetric")),
    "edited-snli": Table("edited_rows", models("rebalanced", ordinary="test", challenge="test_hard")),
    "edited-rows": Table(
        "edited_rows",
        {
            "Data": "{run}",
            "rows": "{step}",
            "how many": "{rows:n}",
            "judge agrees": pct("judge_agrees"),
            "kept text alone": pct("kept"),
            "edited text alone": pct("edited"),
            "overlap alone": pct("overlap"),
            "told from real": "{told:pct}, by `{told_by}`",
        },
    ),
    "captions": Table("captions", CAPTIONS),
    "captions-reranked": Table("captions", CAPTIONS),
    "captions-training": Table(
        "captions",
        {
            "System": "`{run}`",
            "seconds of training": "{seconds:n}",
            "critic's accuracy": pct("image_and_text"),
            "with blank pictures": pct("text_only"),
        },
    ),
    "stress-planted": Table(
        "stress",
        {
            "Cue": "{run}",
            "named, of the models that lean": "{named} of {models}",
            "named, of those that do not": "{accused} of {models}",
            "of those, failing under another edit": "{fragile} of {models}",
        },
    ),
    "editing-identity": Table(
        "editing",
        {
            "Model": "{model}",
            "accuracy": spread("accuracy"),
            "flips, trained terms": spread("flips"),
            "flips, other terms": spread("left_out"),
            "gap at equal recall": spread("gap"),
            "AUC": spread("auc"),
        },
    ),
    "editing-questions": Table(
        "editing",
        {
            "Model": "{model}",
            "accuracy": spread("accuracy"),
            "turned question": spread("own"),
            "turned duplicate": spread("duplicates"),
            "Min's": spread("parsed"),
            "same question": spread("same"),
        },
    ),
    "editing-hans": Table(
        "editing",
        {
            "Model": "{model}",
            "dev": pct("dev"),
            "HANS": pct("hans"),
            **{
                name.replace("_", " "): pct(f"{name}_entailment", f"{name}_non_entailment")
                for name in ("lexical_overlap", "subsequence", "constituent")
            },
        },
    ),
    "unknown": Table(
        "unknown",
        {
            "Data": "{run}",
            "cure": "`{cure}`",
            **{model: spread(model) for model in ("baseline", "debiased")},
            "gain": gain("accuracy"),
            **{f"worst group, {model}": spread(f"{model}_worst") for model in ("baseline", "debiased")},
        },
    ),
    "alpacaeval": Table("tasks", BY_LENGTH | {"LLMBar adversarial": spread("llmbar")}),
    "convarg": Table("tasks", BY_LENGTH),
    "choice-audits": Table(
        "tasks",
        {
            "Data": "`{run}`",
            "first suspect": "`{first}`",
            "its accuracy": pct("accuracy"),
            "guessing": pct("guessing"),
            "strongest cue": "{cue}",
            "other suspects": "{others}",
            "false alarms": "{alarms} of {shuffles}",
        },
    ),
    "reward-speed": Table("reward_speed", rates("Trainer") | {"peak memory, GB": "{peak_gb:.1f}"}),
    "goemotions": Table(
        "tasks",
        {
            "Model": "{model}",
            "micro-F1": pct("micro_f1"),
            "macro-F1": pct("macro_f1"),
            "F1 of gratitude": pct("gratitude"),
        },
    ),
    "stress-real": Table(
        "stress",
        {
            "Model": "{model}",
            "edit": "`{edit}`",
            "rows": "{rows:n}",
            **{
                title: (pct(name), interval(name, "pct"))
                for title, name in {"changed": "flipped", "control": "control", "kept": "kept"}.items()
            },
            "found": "{found}",
            "time in the model": "{share:.1%}",
        },
    ),
    "stress-langtest": Table(
        "stress", {"Tool": "{tool}", "calls": "{calls:n}", "fails under": "{failed}", "names the word": "{named}"}
    ),
    "jobs": Table("speed", {"Job": "{run}", "seconds": "{seconds:.3g}", "peak GB": "{peak_gb:.2f}"}),
    "shortcut-time": Table(
        "speed", {"Data": "{run}", "seconds": "{seconds:.3g}", "share of the two trainings": "{share:.1%}"}
    ),
    "audit-speed": Table(
        "speed",
        {
            "Tool": "{side}",
            "seconds": "{seconds:n}",
            "time over scikit-learn's": "{ratio:.2f}",
            "log loss, premise": "{premise:.3f}",
            "log loss, hypothesis": "{hypothesis:.3f}",
        },
    ),
    "side-by-side": Table(
        "speed", {"Seconds, one after the other": "{in_turn:n}", "side by side": "{at_once:n}", "ratio": "{ratio:.2f}"}
    ),
    "memory": Table("speed", {"Rows": "{run}", "peak GB": "{peak_gb:.2f}"}),
    "predicting-speed": Table(
        "predicting_speed",
        {"Predicting": "{side}", "rows a second": "{rate:n}", "speed-up": "{ratio:.2f}", "same label": pct("same")},
    ),
    "optimiser": Table("trainer_speed", {"Optimiser": "`{run}`", "accuracy": spread("accuracy")}),
    "training-speed": Table(
        "trainer_speed", {**rates("Training"), "accuracy": pct("accuracy"), "share of peak": "{share_of_peak:.0%}"}
    ),
    "method-time": Table("trainer_speed", {"Method": "`{method}`", "time over plain training": "{ratio:.2f}"}),
    "objective-time": Table("trainer_speed", {"Objective": "`{method}`", "time over `mle`": "{ratio:.2f}"}),
}
