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


def models(**tests):
    columns = {"Model": ("{model}", ", strength {strength:.1f}")}
    for name, title in tests.items():
        columns |= {title: spread(name), f"gain on {title} over baseline": gain(name)}
    return columns


LOSS = {"Model": "`{model}`", "calibrator": "{calibrator}"}
PICTURES = {"ordinary": spread("ordinary"), "unbiased": spread("unbiased")}
NLI = ("entailment", "neutral", "contradiction")
CAPTION_OVERLAPS = {"CIDEr-D": "cider", "BLEU-4": "bleu4", "ROUGE-L": "rouge_l"}
CAPTION_SHARES = {"CHAIRs": "chair_s", "CHAIRi": "chair_i", "object recall": "object_recall"}
CAPTIONS = {
    "System": "`{system}`",
    **{title: (f"{{{name}:.3f}}", interval(name, "+.3f")) for title, name in CAPTION_OVERLAPS.items()},
    **{title: (pct(name), interval(name)) for title, name in CAPTION_SHARES.items()},
    "words": ("{length:.1f}", interval("length", "+.1f")),
}


def steps(ordinary, challenge):
    return {
        "Model": "{model}",
        ordinary: spread("ordinary"),
        challenge: spread("challenge"),
        "above the free fix": gain("above"),
    }


TABLES = {
    "fever": Table("headlines", steps("dev", "symmetric")),
    "fever-more": Table("headlines", steps("dev", "symmetric")),
    "hatexplain": Table("headlines", steps("accuracy", "AUC on `identity`")),
    "hatexplain-longer": Table(
        "headlines",
        {"Trained plainly": "{run}", "accuracy": spread("ordinary"), "AUC on `identity`": spread("challenge")},
    ),
    "qqp": Table(
        "headlines",
        {
            "Trained plainly": "{run}",
            "dev": spread("ordinary"),
            "reordered pairs called different": spread("challenge"),
        },
    ),
    "alpacaeval": Table(
        "headlines", {"Model": "{model}", "test": spread("ordinary"), "LLMBar adversarial": spread("challenge")}
    ),
    "starts-choices": Table(
        "screen",
        {"Start": "{run}", "preferences": pct("dev"), "off topic": pct("off_topic"), "questions": pct("questions")},
    ),
    "bar": Table("headlines", models(challenge="shifted")),
    "methods-fever": Table(
        "screen",
        {
            "FEVER": "`{model}`",
            "dev": pct("ordinary"),
            "shortcut-neutral": pct("neutral"),
            "symmetric": pct("challenge"),
        },
    ),
    "discovery-real": Table(
        "discovery",
        {"File": "{run}", "found": "{found}", "rank": "{rank}", "precision": pct("precision"), "recall": pct("recall")},
    ),
    "gate": Table(
        "gate",
        {"Rows": "{data}", "Model": "{model}", "it is": "{truth}", "passes, of 5": "{passes}", "calls": "{calls:n}"},
    ),
    "gate-real": Table(
        "gate",
        {
            "Model": "{run}",
            "calls": "{calls:n}",
            "fails under": "{fails}",
            "terms that move it most": "{terms}",
            "against itself": "{itself}",
        },
    ),
    "repairs": Table(
        "repairs",
        {
            "Model": "{run}",
            "cure": "{cure}",
            "passes": "{passes}",
            "measure": "{measure}",
            "before": pct("before"),
            "after": pct("after"),
        },
    ),
    "knowing-critic": Table(
        "generators",
        {
            "Writes the": "{run}",
            "agreement": pct("agreement"),
            " / ".join(NLI): pct(*NLI),
            "kept by the filter": pct("kept"),
            "agreement after it": pct("filtered"),
        },
    ),
    "calibration-fever": Table("headlines", {**LOSS, "dev": pct("ordinary"), "symmetric": pct("challenge")}),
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
    "captions": Table("captions", CAPTIONS),
    "captions-reranked": Table("captions", {"Pictures": "{run}", **CAPTIONS}),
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
    "predicting-speed": Table(
        "predicting_speed",
        {"Predicting": "{side}", "rows a second": "{rate:n}", "speed-up": "{ratio:.2f}", "same label": pct("same")},
    ),
    "training-speed": Table(
        "trainer_speed",
        {
            "Training": "{side}",
            "seconds": ("{seconds:n}", " ({fitting:n} of them in the two fits)"),
            "unshortcut's speed-up": "{ratio:.1f}",
        },
    ),
    "release-speed": Table(
        "release_speed",
        {
            "Command": "{run}",
            "seconds, then": "{earlier_seconds:.1f}",
            "now": "{now_seconds:.1f}",
            "speed-up": "{ratio:.1f}",
            "peak GB, then / now": "{earlier_gb:.2f} / {now_gb:.2f}",
            "findings: of both / then only / now only": "{both} / {earlier_only} / {now_only}",
        },
    ),
}
