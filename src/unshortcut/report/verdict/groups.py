"""Whether a model's errors fall evenly on the groups."""

from collections.abc import Iterator

from unshortcut.report.numbers import percent, span_in_points
from unshortcut.report.quoting import code
from unshortcut.report.terms import classes_of_interest
from unshortcut.results import Results


def uneven_errors(results: Results) -> Iterator[str]:
    """For the one class that a task of two is about, and otherwise for that with the widest gaps."""
    for name, test in results.tests.items():
        main, plain = (
            test.models.get("debiased") or test.models["baseline"],
            test.models.get(results.compared_with or ""),
        )
        sizes = {
            k: gap.value for k in classes_of_interest(main) if k in main.gaps and (gap := main.gaps[k].false_positive)
        }
        if not sizes:
            continue
        label = max(sizes, key=sizes.__getitem__)
        now, before = main.gaps[label], plain.gaps[label] if plain and plain is not main else None
        said = (
            f"On {code(name)}, the share of rows falsely called {code(label)} differs between a group and all rows by "
            f"{percent(now.false_positive)} points on average"
        )
        if before and (matched := now.matched_false_positive) and matched.gain:
            said += (
                f", where it was {percent(before.false_positive)}. At the baseline's recall, so that a moved threshold "
                f"earns nothing, it is {percent(matched)}: a change of {span_in_points(matched.gain)} (95 % interval)"
            )
        yield f"{said}."
