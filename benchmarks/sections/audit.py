"""The audit, and MoCaD's shortcut models."""

from sections.cells import CALIBRATORS, percent, read, table


def audits():
    rows = [
        [
            name.upper(),
            f"`{each['name']}`",
            "yes" if each["found"] else "no",
            percent(each["accuracy"]["value"]),
            f"{each['bits']['value']:z.3f}",
            "{raw:.3f} → {calibrated:.3f}".format(**each["classwise_ece"]),
        ]
        for name in ("snli", "fever", "mnli")
        for each in read(f"audit/real-{name}")["shortcuts"]
    ]
    return table(["Data", "Shortcut", "found", "accuracy", "bits", "classwise ECE, raw → calibrated"], rows)


def paper_models():
    rows = [
        [
            run["data"].upper(),
            f"`{run['shortcut']}`",
            percent(run["majority"]),
            percent(run["none"]["confidence"]),
            *(f"{percent(run[each]['accuracy'])} / {run[each]['classwise_ece']:.3f}" for each in CALIBRATORS),
        ]
        for run in (read(f"audit/paper-{name}") for name in ("maxpool", "lstm", "overlap", "shallow"))
    ]
    return table(["Data", "Model", "commonest class", "raw confidence", "raw", "temperature", "Dirichlet"], rows)


def section():
    speed, scale = read("audit/speed-snli"), read("audit/speed-scale")
    small, large = scale["100000"], scale["1000000"]
    log_losses = table(
        ["Log loss", "the audit", "scikit-learn"],
        [
            [column, f"{ours:.3f}", f"{speed['scikit_learn_log_loss'][column]:.3f}"]
            for column, ours in speed["log_loss"].items()
        ],
    )
    trials = table(
        ["Labels", "Audits, of 100"],
        [
            [
                "shuffled, balanced, 200 to 5,000 rows",
                f"{read('audit/noise-balanced')['found_anything']} found anything",
            ],
            ["shuffled, 95:5, 200 to 5,000 rows", f"{read('audit/noise-95-5')['found_anything']} found anything"],
            [
                "shuffled, with a word planted in 5 % of 5,000 rows, all of one class",
                f"{read('audit/planted')['found_and_named']} found it and named it among the top three cues",
            ],
        ],
    )
    return f"""\
## The audit

From `audit.py`, on the whole training files:

{audits()}

False alarms and power, on SNLI's texts:

{trials}

The whole audit of SNLI, from an empty cache and with start-up, took {speed["seconds"]:.0f} s. That is \
{speed["time_over_scikit_learn"]:.2f} of the time that
scikit-learn's TF-IDF of 1- and 2-grams with 5-fold logistic regression took, in the same run, for the two single-column
probes. Its folds were grouped by the probed column.

{log_losses}

On SNLI's rows repeated with two random words added to each text, a million rows took \
{large["seconds"] / small["seconds"]:.1f} times as long as 100,000
({large["seconds"]:.0f} s), in {large["peak_memory_gb"]:.1f} GB.

### MoCaD's shortcut models

Out-of-fold accuracy / classwise ECE on 10,000 rows, one seed. The word vectors and the shallow model are MiniLM's, which
saw MNLI's training pairs in its own training.

{paper_models()}
"""
