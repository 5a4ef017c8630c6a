"""Whether a model's errors fall evenly on the groups."""

from collections.abc import Iterator

from unshortcut.report.numbers import percent, span_in_points
from unshortcut.report.quoting import code
from unshortcut.report.terms import classes_of_interest
from unshortcut.results import Results


def uneven_errors(results: Results) -> Iterator[str]:
    """Only where the task is to find one class. With more, no one figure sums it up, and the report has them all."""
    for name, test in results.tests.items():
        model = test.models.get("debiased") or test.models["baseline"]
        label, *others = classes_of_interest(model)
        if others or not ((gaps := model.gaps.get(label)) and gaps.false_positive):
            continue
        said = (
            f"On {code(name)}, the share of rows falsely called {code(label)} differs between a group and all rows by "
            f"{percent(gaps.false_positive)} points on average."
        )
        if (matched := gaps.matched_false_positive) and matched.gain:
            said += f" At the baseline's recall, that gap changed by {span_in_points(matched.gain)} (95 % interval)."
        yield said
