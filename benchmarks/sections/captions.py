"""Captioners."""

from sections.cells import percent, read, table
from unshortcut.report.numbers import CAPTION_TITLES, figure


def captions():
    def cell(metric, score):
        change = score["gain"]
        interval = change and " to ".join(figure(each, metric, "+") for each in change["interval"])
        return figure(score["value"], metric) + (f" ({interval})" if change else "")

    systems = read("captions")["systems"]
    rows = [[name, *(cell(metric, scores[metric]) for metric in CAPTION_TITLES)] for name, scores in systems.items()]
    return table(["Arm", *CAPTION_TITLES.values()], rows)


def section():
    arms = read("captions")["arms"]
    critics = {name: percent(each["value"]) for name, each in arms["explicit"]["critics"].items()}
    return f"""\
## Captions

From `captions.py`, on COCO's 736 test pictures, with DINOv2-small at 126 pixels and one seed. `nearest` copies the
caption of the most similar training picture. In brackets is the paired 95 % interval of the difference from `mle`, which
has no hallucinated captions and so half the updates of the other arms.

{captions()}

Hallucinated captions alone make the captioner worse, and Implicit does not mend that: every picture has both kinds, so it
has nothing to balance. Explicit does, and ends a little below plain MLE in invented objects, but also in recall.

Explicit's critic scored {critics["image_and_text"]} % on the dev pictures, and {critics["text_only"]} % when trained on blank ones. \
On one thread the slowest arm trained for
{max(arm["seconds"] for arm in arms.values()) / 60:.0f} minutes, after the backbone's features were cached.
"""
