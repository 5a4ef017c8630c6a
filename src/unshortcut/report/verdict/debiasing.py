"""The verdict on a debiased model: what changed, what it cost, and how sure that is."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

from unshortcut.core.errors import code
from unshortcut.core.flags import flag
from unshortcut.core.results import Results
from unshortcut.core.results.base import Caveat, Score, Verdict
from unshortcut.core.results.models import FreeFix, TestResult
from unshortcut.core.results.stress import EditResult
from unshortcut.report.verdict import stress
from unshortcut.report.verdict.parts import by_task, describe, label_that_lost_most, uneven_errors
from unshortcut.report.wording import codes, joined, percent, signed, span_in_points

_IF_IT_IS_ONE = "If the shortcut should not decide the label, use the debiased model:"
_FOR_FREE = "If the shortcut should not decide the label, subtract it from the baseline's answers:"
_NAMES = {
    "micro_f1": "micro-F1",
    "macro_f1": "macro-F1",
    "auc": "AUC",
    "balanced_accuracy": "balanced accuracy",
    "worst_group_accuracy": "accuracy in the worst group",
}
_ALL_THE_SAME = "These results are no reason to prefer the debiased model. To try it all the same:"


@dataclass(frozen=True)
class Change:
    """One measure on one test set, from the plain model to the debiased one."""

    test: str
    before: float
    after: float
    gain: Score
    measure: str

    @classmethod
    def of(cls, name: str, test: TestResult, metric: str, plain: str) -> "Change":
        before, after = (getattr(test.models[model], metric) for model in (plain, "debiased"))
        return cls(name, before.value, after.value, after.gain, _NAMES.get(metric, "accuracy"))

    @property
    def where(self) -> str:
        return code(self.test)

    @property
    def direction(self) -> int:
        """+1 or −1 for a change beyond its interval, and otherwise 0."""
        return (self.gain.interval[0] > 0) - (self.gain.interval[1] < 0)

    def __str__(self) -> str:
        return f"{self.measure} {_moved(self.before, self.after)}"


def verdict(results: Results, warnings: list[Caveat]) -> Verdict:
    plain = results.compared_with
    if plain is None:
        return _alone("No baseline was trained, so the gain and the cost of debiasing are unknown.", results, warnings)
    cures = {seed.cure for each in results.training.values() for seed in each.by_seed} - {None}
    if cures == {"none"} and not results.settings.get("edits"):
        of_the_model = [each for each in warnings if each.code != "inside_interval"]
        return _alone("No cure was safe, so nothing was removed: the model is plainly trained.", results, of_the_model)

    challenges = {name: test for name, test in results.tests.items() if test.challenge}
    measured = challenges or {name: test for name, test in results.tests.items() if test.hard_rows is not None}
    gains = [Change.of(name, test, test.measure_of_gain, plain) for name, test in measured.items()]
    costs = [
        Change.of(name, test, test.measure_of_cost, plain) for name, test in results.tests.items() if not test.challenge
    ]
    is_estimate = not challenges
    headline, helped = _headline(gains, costs, warnings, results, is_estimate=is_estimate)
    edited = [f"The edit {stress.describe(edit)}" for edit in results.edits[:1] if edit.effect.found is not None]
    if gains and (failing := [edit.name for edit in results.edits if edit.effect.found]):
        warnings = [
            *warnings,
            Caveat(code="still_fails", text=f"The debiased model still fails under {codes(failing)}."),
        ]
    sections = {
        "What was found": [*describe(results.shortcuts, results), *edited],
        "What changed": [
            *_gains(gains, plain, _aim(results), is_estimate=is_estimate),
            *(
                sentence
                for name, test in results.tests.items()
                for sentence in by_task(results, name, test.models["debiased"], test.models[plain])
            ),
            *_parts(measured),
            *_worst_groups(results, plain),
            *uneven_errors(results),
        ],
        "Beyond the free fix": list(map(_beyond, results.free_fix)),
        "What it cost": list(_costs(costs, results)),
        "How sure this is": list(_doubts(gains, costs, results, is_estimate=is_estimate)),
    }
    next_step = _FOR_FREE if results.better_free_fix else _IF_IT_IS_ONE if helped else _ALL_THE_SAME
    return Verdict.of(headline, sections, warnings, next_step if results.command else "")


def _alone(headline: str, results: Results, warnings: list[Caveat]) -> Verdict:
    """Where there is nothing to compare the model with."""
    scores = [
        f"On {code(name)} it gets {percent(test.models['debiased'].accuracy)} % of the rows right."
        for name, test in results.tests.items()
    ]
    sections = {"What was found": list(describe(results.shortcuts, results)), "How the model does": scores}
    return Verdict.of(headline, sections, warnings, "To try the model on new rows:" if results.command else "")


def _headline(
    gains: list[Change], costs: list[Change], warnings: list[Caveat], results: Results, *, is_estimate: bool
) -> tuple[str, bool]:
    """The outcome, and whether it speaks for the debiased model."""
    directions = {each.direction for each in gains}
    guessed = {each.test for each in warnings if each.code in ("collapsed", "at_chance")}
    doubted = {each.test for each in warnings if each.code in ("threshold_only", "seeds_disagree")}
    # Ordinary sets decide this where there are any: on a challenge set, a model that learned the shortcut fails too.
    if all(each.test in guessed for each in costs or gains):
        return "A model does not clearly beat guessing, so this comparison says little.", False
    if not gains:
        return _headline_of_edits(results.edits)
    if 1 not in directions:
        return f"Debiasing {'made the model worse' if -1 in directions else 'brought no clear gain'}.", False
    if -1 in directions:
        return "Debiasing helped on some test sets, and did harm on others.", False
    if all(each.test in doubted for each in gains if each.direction):
        return "Debiasing raised the score, but the warning below puts that in doubt.", False
    if results.free_fix and all(each.strength and each.above.interval[0] <= 0 for each in results.free_fix):
        if results.better_free_fix:
            return "Debiasing raised the score, but subtracting the shortcut does as well without training.", True
        return "Debiasing raised the score, but not clearly more than subtracting the shortcut does.", True
    if is_estimate:
        return "Debiasing seems to have helped, but no test set here can confirm it.", True
    return f"Debiasing helped {'on some test sets ' if 0 in directions else ''}where the shortcut fails.", True


def _headline_of_edits(edits: list[EditResult]) -> tuple[str, bool]:
    tested = [edit for edit in edits if edit.effect.found is not None]
    if not tested:
        return "These test sets cannot show whether debiasing helped.", False
    if failed := [edit.name for edit in tested if edit.effect.found]:
        return f"The debiased model still fails under {codes(failed)}.", False
    if mended := [edit.name for edit in tested if edit.models["baseline"].found and not edit.effect.unclear]:
        return f"The baseline fails under {codes(mended)}, and the debiased model does not.", True
    return f"The models do not clearly differ under {codes(edit.name for edit in tested)}.", False


def _aim(results: Results) -> str:
    aims = ["not to lean on the shortcut"] if results.shortcuts else []
    if edits := results.settings.get("edits"):
        aims.append(f"also on rows with {codes(edits)}")
    if column := results.settings.get("augment"):
        aims.append(f"also on new rows with an edited {code(column)}")
    return " and ".join(aims)


def _parts(tests: dict[str, TestResult]) -> Iterator[str]:
    """With new rows, what they and the method do alone."""
    for name, test in ((name, test) for name, test in tests.items() if "rows-only" in test.models):
        rows, method = (
            percent(getattr(test.models[each], test.measure_of_gain)) for each in ("rows-only", "method-only")
        )
        yield f"On {code(name)}, the new rows alone reach {rows} %, and the method alone {method} %."


def _gains(gains: list[Change], plain: str, aim: str, *, is_estimate: bool) -> Iterator[str]:
    even = (
        " Both are set to expect even classes (the tables call this baseline rebalanced)."
        if plain != "baseline"
        else ""
    )
    yield f"A baseline was trained as usual, and a debiased model {aim}.{even}"
    for change in gains:
        if is_estimate:
            yield f"On {change.where}, with the rows weighted so that the shortcut is no help, {change}."
        else:
            yield f"On {change.where}, where the shortcut fails, {change}."


def _beyond(free: FreeFix) -> str:
    where = f"On {code(free.test)}{' weighted' if free.metric == 'neutral_accuracy' else ''}"
    lead = f"The debiased model's gain over that is {signed(free.above.value)} points ({span_in_points(free.above)})."
    if not free.strength:
        return f"{where}, subtracting the shortcut from the baseline's answers gains nothing at that cost."
    return (
        f"{where}, subtracting the shortcut from the baseline's answers reaches {percent(free.score)} % for no more "
        f"cost, at a strength of {free.strength:g}. {lead}"
    )


def _worst_groups(results: Results, plain: str) -> Iterator[str]:
    for name, test in results.tests.items():
        if group := test.models["debiased"].worst_group:
            change = Change.of(name, test, "worst_group_accuracy", plain)
            moved = _moved(change.before, change.after)
            yield f"On {change.where}, accuracy in the worst group (now {code(group)}) {moved}."


def _costs(costs: list[Change], results: Results) -> Iterator[str]:
    for change in costs:
        models = results.tests[change.test].models
        lost = list(label_that_lost_most(change.test, models["debiased"], models["baseline"]))
        nothing = "Nothing that shows. " if len(costs) == 1 and change.after >= change.before and not lost else ""
        yield f"{nothing}On all the rows of {change.where}, {change}."
        yield from lost
    if not costs:
        before, after = (
            fmean(seed.validation_accuracy or 0 for seed in results.training[name].by_seed)
            for name in ("baseline", "debiased")
        )
        measure = "accuracy" if results.compared_with == "baseline" else "balanced accuracy, with no rebalancing,"
        yield (
            f"On the validation rows, {measure} {_moved(before, after)}. Those rows chose the epoch, so add an "
            f"ordinary {flag('--test', code=True)} to measure the cost properly."
        )
    points = results.settings.get("max_cost")
    if points is not None:
        blends = ", ".join(f"{seed.blend:g}" for seed in results.training["debiased"].by_seed)
        yield (
            f"{flag('--max-cost', f'{points:g}', code=True)} chose the blend {blends} (0 is plain training, 1 the "
            "method as it is). The limit holds on the validation rows; on others the cost can be higher."
        )


def _doubts(gains: list[Change], costs: list[Change], results: Results, *, is_estimate: bool) -> Iterator[str]:
    places = [f"{each.where}{' weighted' if is_estimate else ''}" for each in gains] + [each.where for each in costs]
    spans = [
        f"{span_in_points(each.gain)} on {place}{' (so perhaps none)' if not each.direction else ''}"
        for each, place in zip([*gains, *costs], places, strict=True)
    ]
    yield f"Allowing for the luck of the test rows (95 % intervals), the change is {joined(spans, len(spans))}."
    seeds = len(results.training["debiased"].by_seed)
    if seeds > 1:
        yield f"Each figure is the mean of {seeds} trainings."
    else:
        yield f"Each model was trained once, and another {flag('--seed', code=True)} can give other figures."
    if is_estimate and gains:
        yield (
            "The weighted figure is an estimate, assuming that this is a shortcut: removing real signal raises it "
            f"too. To confirm it, add a {flag('--test', code=True)} on which the shortcut fails."
        )


def _moved(before: float, after: float) -> str:
    if percent(before) == percent(after):
        return f"stayed at {percent(after)} %"
    return f"{'rose' if after > before else 'fell'} from {percent(before)} % to {percent(after)} %"
