"""The verdict on generators and captions, in plain words."""

from collections.abc import Iterator

from unshortcut.core.errors import code, counted
from unshortcut.core.flags import flag
from unshortcut.core.results.base import Caveat, Score
from unshortcut.generation.results import Augmentation, CaptionResults, GeneratorResults
from unshortcut.report.wording import gain_with_interval, percent, with_interval

_HABIT = 0.3
_MANY_COPIES = 0.2
_MOSTLY_THE_SAME = 0.5
_UNEVEN = 2
_EASILY_TOLD = 0.75
# On COCO, the same captions score 7 % higher in sets of 100 pictures than in one of 1,000, and 22 % in sets of 2.
_FEW_PICTURES = 100


def of_generator(results: GeneratorResults) -> Iterator[str | Caveat]:
    judged, chance = results.judged, 1 / len(results.treatments)
    agreement = judged.agreement
    yield (
        f"Asked for each {code(results.treatment)} of {counted(judged.inputs, 'input')}, the generator wrote a "
        f"{code(results.target)} that the judge agrees with {with_interval(agreement.overall)} of the time. "
        f"Chance is {percent(chance)} %."
    )
    if agreement.suggested and agreement.not_suggested:
        yield (
            f"That is {percent(agreement.suggested)} % where the {code(results.input)} alone suggests what was "
            f"asked for, and {percent(agreement.not_suggested)} % where it does not."
        )
    yield (
        f"On real rows the judge is right {percent(judged.judge_accuracy)} % of the time, and the generator's "
        f"perplexity is {judged.perplexity.value:.2f}."
    )
    if agreement.overall.interval[0] <= chance:
        yield Caveat(code="at_chance", text="Agreement is not clearly above chance. Train on more rows or for longer.")
    for role, accuracy in (("judge", judged.judge_accuracy), ("critic", judged.critic_accuracy)):
        if accuracy.interval[0] <= chance:
            yield Caveat(
                code=f"weak_{role}", text=f"The {role} is not clearly above chance. Give a trained {flag(f'--{role}')}."
            )
    if judged.same_for_all > _MOSTLY_THE_SAME:
        text = f"{percent(judged.same_for_all)} % of the inputs got one text, whatever was asked for."
        yield Caveat(code="ignores_treatment", text=text)
    copies = judged.diversity["written"].copies
    if copies > _MANY_COPIES:
        yield Caveat(code="copies", text=f"{percent(copies)} % of the texts only repeat their input.")
    for name, habit in judged.habits.items():
        if habit and habit.share - max(habit.real_share, habit.other_share) > _HABIT:
            yield Caveat(
                code="habit",
                text=f'For {name} it writes "{habit.word}" in {percent(habit.share)} % of its texts, where real ones '
                f"have it in {percent(habit.real_share)} %. A classifier could learn that as a new shortcut.",
            )


def of_augmentation(results: Augmentation) -> Iterator[str | Caveat]:
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in results.dropped.items())
    yield f"Kept {results.kept:,} of {counted(results.asked, 'new text')}. Dropped: {dropped}."
    yield f"{results.out} has the {counted(results.rows, 'original row')} and the new ones, which are model-labelled."
    if results.shortcuts:
        moves = [
            f"{code(name)} {percent(each['before'])} → {percent(each['after'])} %"
            for name, each in results.shortcuts.items()
        ]
        chance = percent(1 / len(results.by_label))
        yield f"Shortcut models' balanced accuracy, where chance is {chance} %: {', '.join(moves)}."
    if results.told_from_real:
        name, accuracy = max(results.told_from_real.items(), key=lambda pair: pair[1])
        text = f"At best, {code(name)} tells new rows from real ones {percent(accuracy)} % of the time. Chance is 50 %."
        is_easy = accuracy >= _EASILY_TOLD
        yield Caveat(code="told_from_real", text=f"{text} Confirm any gain on real rows.") if is_easy else text
    kept = {label: each["kept"] / sum(each.values()) for label, each in results.by_label.items() if any(each.values())}
    least, most = min(kept, key=kept.__getitem__), max(kept, key=kept.__getitem__)
    if missing := [label for label, share in kept.items() if not share]:
        text = f"No new row was kept for {', '.join(missing)}. Try {flag('--candidates', '4')}."
        yield Caveat(code="label_missing", text=text)
    elif kept[most] > _UNEVEN * kept[least]:
        yield Caveat(
            code="uneven_labels",
            text=f"Of the texts for {most}, {100 * kept[most]:.0f} % were kept, but of those for {least} only "
            f"{100 * kept[least]:.0f} %. The generator's style now hints at the label, so try more "
            f"{flag('--candidates')}.",
        )


def of_captions(results: CaptionResults) -> Iterator[str | Caveat]:
    first = next(iter(results.systems))
    for name, scores in results.systems.items():
        cider, invented, recall = scores["cider"], scores["chair_i"], scores["object_recall"]
        assert cider is not None
        sentence = f"On {counted(results.images, 'picture')}, {code(name)} has a CIDEr-D of {cider.value:.3f}"
        if invented and recall:
            sentence += f", invents {percent(invented)} % of the objects that it names"
            sentence += f", and names {percent(recall)} % of those that are there"
        yield f"{sentence}."
        if invented and invented.gain:
            yield f"Against {code(first)}, its invented objects differ by {gain_with_interval(invented.gain)}."
            if invented.gain.interval[0] <= 0 <= invented.gain.interval[1]:
                yield Caveat(code="inside_interval", text=f"{code(name)} is not clearly different in invented objects.")
            elif invented.gain.value < 0 and (_fell(cider) or _fell(recall)):
                text = f"{code(name)} invents less, but its CIDEr-D or object recall clearly fell too."
                yield Caveat(code="says_less", text=text)
    if results.images < _FEW_PICTURES:
        effect = "is 0 whatever the caption" if results.images == 1 else "cannot be compared with a larger set's"
        yield Caveat(
            code="few_pictures",
            text=f"CIDEr-D weighs words by how rare they are in these pictures' references, so on "
            f"{counted(results.images, 'picture')} it {effect}. Score at least {_FEW_PICTURES}.",
        )
    if results.scores["chair_s"] is None:
        yield f"There is no list of objects, so invented ones were not counted. Pass {flag('--objects', 'FILE')}."
    if results.critics:
        seeing, blind = results.critics["image_and_text"], results.critics["text_only"]
        yield f"On held-out captions the critic scores {percent(seeing)} %, and without the picture {percent(blind)} %."
        if seeing.interval[0] <= blind.interval[1]:
            yield Caveat(code="blind_critic", text="The critic is not clearly better for seeing the picture.")


def _fell(score: Score | None) -> bool:
    return bool(score and score.gain and score.gain.interval[1] < 0)
