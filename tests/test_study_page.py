"""The rating page in a real browser, with the mishaps of real use. Every rating here is simulated."""

import json
import re

import pytest
import studies
import toys
from playwright.sync_api import expect
from studies import HOSTILE, LABELS, MEANINGS

import unshortcut
from unshortcut.studies.design import COMPARISONS

PHONE = {"viewport": {"width": 360, "height": 640}}
LAPTOP = {"viewport": {"width": 1366, "height": 650}}


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return studies.label_study(tmp_path_factory.mktemp("labels"))


@pytest.fixture(scope="module")
def captions(tmp_path_factory):
    studies.caption_study(folder := tmp_path_factory.mktemp("captions"), toys.pictures(3))
    return folder


@pytest.fixture(scope="module")
def long_captions(tmp_path_factory):
    """On a phone, a question that lists them all is taller than the room between the picture and the footer."""
    pictures, folder = toys.pictures(2), tmp_path_factory.mktemp("long")
    caption = "a {} that sleeps on an old red sofa beside the window of a small room"
    systems = {name: pictures[["image_id"]].assign(caption=caption.format(name)) for name in toys.ANIMALS[:4]}
    unshortcut.study.build("captions", systems, images=pictures, out=folder)
    return folder


@pytest.fixture
def context(browser):
    """One browser's storage, in which a script error fails the test."""
    errors = []
    with browser.new_context(**PHONE) as context:
        context.on("weberror", lambda error: errors.append(error.error))
        yield context
    assert not errors


def begin(context, study, rater="simulated-1"):
    page = context.new_page()
    page.goto((study / "rate.html").as_uri())
    return sign_in(page, rater)


def sign_in(page, rater):
    page.fill("#name", rater)
    page.keyboard.press("Enter")
    return page


def confirm(page):
    page.click("#me")
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def answer_label(page, *, careless=False):
    first, second, *_, asked = page.locator(".text bdi, legend bdi").all_inner_texts()
    label = next(at for at, label in enumerate(LABELS) if second.endswith(toys.ENDINGS[label]))
    meanings = page.locator("[name=check] label bdi").all_inner_texts()
    check = next(at for at, text in enumerate(meanings) if (MEANINGS[asked] in text) != careless)
    press(page, str(label + 1), str(check + 1))
    return first + second


def chosen(page):
    return page.eval_on_selector_all(":checked", "inputs => inputs.map(input => input.value)")


def marked_in_view(page):
    """The marked question's name. All of it must show or, if it is too tall, its heading and as much as fits."""
    picture, marked, footer = (page.locator(each).bounding_box() for each in (".picture", ".marked", "footer"))
    room_above = marked["y"] - (picture["y"] + picture["height"])
    assert room_above >= 0
    assert marked["y"] + marked["height"] <= footer["y"] or room_above < 10
    return page.get_attribute(".marked", "name")


def tab_to(page, control, key="Tab"):
    for _ in range(20):
        press(page, key)
        if page.locator(f"{control}:focus").count():
            return
    pytest.fail(f"{key} does not reach {control}")


def save(page, path):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(path)
    return path


def saved(page, tmp_path):
    """The rater's name, and the labels that they chose."""
    content = json.loads(save(page, tmp_path / "answers.json").read_text())
    return content["rater"].partition("#")[0], [choices["label"] for choices in content["answers"].values()]


def test_a_label_study_from_the_keyboard_to_the_tally(context, cli, labels, tmp_path):
    orders, files = [], []
    for rater in ("simulated-1", "simulated-2"):
        page, order = begin(context, labels, rater), []
        for number in range(12):
            order.append(answer_label(page, careless=rater == "simulated-2" and number == 0))
            press(page, "Enter")
            if number == 5:
                page.reload()
                page.get_by_text(f"I am {rater} (6 of 12 answered)").click()
        assert (page.is_visible("#done"), page.title()) == (True, "Rating study")
        orders.append(order)
        files.append(save(page, tmp_path / f"{rater}.json"))
        page.close()

    assert orders[0] != orders[1]
    assert sorted(orders[0]) == sorted(orders[1])
    assert all(HOSTILE in each for each in orders[0])
    tally = cli("study", "tally", labels, *files, files[0], "--json")
    assert (tally["raters"], tally["answers"]) == (2, 23)
    assert tally["dropped"] == {"repeated": 12, "rejected": 0, "failed_check": 1}
    assert (tally["systems"]["obedient"]["accuracy"]["value"], tally["agreement"]["label"]) == (1, 1)
    assert cli("study", "tally", labels, files[0], "--json")["systems"]["stubborn"]["accuracy"]["value"] == 1 / 3


def test_a_caption_study_by_mouse_credits_the_text_wherever_it_stands(context, captions, tmp_path):
    page, firsts = begin(context, captions), set()
    for _ in range(3):
        assert page.evaluate("document.querySelector('.picture img').decode().then(() => true)")
        firsts.add(page.locator("legend").first.inner_text())
        for text, accurate in (("a cat", "no"), ("a dog", "yes")):
            page.locator("fieldset", has_text=f"“{text}”").get_by_text(accurate).click()
        for name, best in zip(COMPARISONS.values(), ["a dog", "a cat", "none", "a dog"], strict=True):
            page.locator("fieldset", has_text=name).get_by_text(best).click()
        page.click("#next")
    tally = unshortcut.study.tally(captions, save(page, tmp_path / "answers.json"))
    assert len(firsts) == 2
    assert tally.to_frame().to_numpy().tolist() == [[0, 0, 1, 0, 0], [1, 1, 0, 0, 1]]
    assert tally.ties["information"].value == 1


def test_storage_is_left_alone_until_the_browser_has_answered(context, labels):
    page = context.new_page()
    page.add_init_script("""
        const storage = localStorage;
        window.uses = 0;
        Object.defineProperty(window, "localStorage", { get: () => (uses++, storage) });
        navigator.locks.query = () => new Promise((resolve) => (window.answer = resolve));
    """)
    page.goto((labels / "rate.html").as_uri())
    assert (page.evaluate("[uses, onstorage]"), page.is_visible("#name")) == ([0, None], False)
    page.evaluate("answer()")
    assert sign_in(page, "simulated-1").inner_text("#status") == "simulated-1: 0 of 12 answered"
    assert page.evaluate("uses") > 0


def test_two_raters_in_two_tabs_keep_their_own_answers(context, labels, tmp_path):
    first, second = begin(context, labels, "simulated-1"), begin(context, labels, "simulated-2")
    for _ in range(2):
        press(first, "1", "1", "Enter")
        press(second, "3", "1", "Enter")
    for page, rater, label in ((first, "simulated-1", LABELS[0]), (second, "simulated-2", LABELS[2])):
        page.reload()
        assert saved(confirm(sign_in(page, rater)), tmp_path) == (rater, [label] * 2)


def test_one_rater_in_two_tabs_keeps_the_answers_of_both(context, labels, tmp_path):
    first, second = begin(context, labels, "simulated-1"), confirm(begin(context, labels, " SIMULATED-1"))
    press(first, "1", "1", "Enter")
    expect(second.locator("#status")).to_contain_text("1 of 12")
    press(second, "Enter", "2", "1", "Enter")
    expect(first.locator("#status")).to_contain_text("2 of 12")
    rater, answers = saved(first, tmp_path)
    assert (rater, sorted(answers)) == ("simulated-1", LABELS[:2])


def test_whoever_opens_the_page_is_asked_who_they_are(context, labels):
    page = begin(context, labels)
    press(page, "1", "1")
    for reopen, rater in ((page.reload, "simulated-2"), (page.locator("#leave").click, "simulated-3")):
        reopen()
        assert (page.is_visible("#work"), page.input_value("#name")) == (False, "")
        assert sign_in(page, rater).inner_text("#status") == f"{rater}: 0 of 12 answered"
        assert chosen(page) == []


def test_a_name_in_use_opens_its_answers_only_to_one_who_says_that_it_is_theirs(context, labels):
    page = begin(context, labels, "simulated-ß")
    press(page, "2", "1", "Enter")
    page.reload()
    press(sign_in(page, "SIMULATED-SS"), "Enter", "Enter")
    expect(page.locator("#me")).to_be_in_viewport()
    assert not page.is_visible("#work")
    page.click("#not-me")
    page.keyboard.type("simulated-2\n")
    assert page.inner_text("#status") == "simulated-2: 0 of 12 answered"
    page.click("#leave")
    assert confirm(sign_in(page, "simulated-ss")).inner_text("#status") == "simulated-ß: 1 of 12 answered"


@pytest.mark.parametrize(("control", "key"), [("#save", "Tab"), ("summary", "Shift+Tab")])
def test_a_question_that_tab_only_passed_keeps_its_answer(context, captions, control, key):
    page = begin(context, captions)
    press(page, *"111111", "Enter", *"11", "Tab", "Tab")
    tab_to(page, control, key)
    press(page, "Enter")
    assert page.get_attribute(".marked", "name") == "correctness"
    press(page, "3")
    assert (chosen(page), marked_in_view(page)) == (["yes", "yes", "none"], "style")


def test_an_answer_in_another_tab_shows_and_leaves_the_mark_where_tab_put_it(context, captions):
    first, second = begin(context, captions), confirm(begin(context, captions))
    press(first, "1", "Tab")
    expect(second.locator(":checked")).to_have_count(1)
    press(second, "1")
    expect(first.locator(":checked")).to_have_count(2)
    press(first, "2")
    assert chosen(first) == ["no", "yes"]


@pytest.mark.parametrize("size", [PHONE, LAPTOP])
def test_the_marked_question_is_in_view_however_it_was_reached(context, long_captions, size):
    page = begin(context, long_captions)
    page.set_viewport_size(size["viewport"])
    names = [box.get_attribute("name") for box in page.locator("fieldset").all()]
    for at, name in enumerate(names[:6]):
        assert marked_in_view(page) == name
        if at % 2:
            page.locator(".marked label").first.click()
        else:
            press(page, "1")
    page.reload()
    page.click("#known button")
    assert marked_in_view(page) == names[6]
    for key, passed in (("Tab", names), ("Shift+Tab", names[-2::-1])):
        for name in passed:
            press(page, key)
            assert marked_in_view(page) == name
    tab_to(page, "#leave")
    assert marked_in_view(page) == names[6]
    for position in (0, 10_000):
        page.evaluate(f"scrollTo(0, {position})")
        page.click("#next")
        assert marked_in_view(page) == names[6]


def test_a_double_click_answers_one_question(context, long_captions):
    page = begin(context, long_captions)
    for answered in range(1, 5):
        page.locator(".marked label").first.dblclick()
        assert len(chosen(page)) == answered


def test_the_instructions_close_when_the_rater_goes_on_or_back(context, captions):
    page = begin(context, captions)
    press(page, *"111111")
    for key in ("Enter", "Backspace"):
        page.click("summary")
        assert page.is_visible(".example")
        press(page, key)
        assert not page.is_visible(".example")
        expect(page.locator("fieldset").first).to_be_in_viewport(ratio=1)


def test_the_keyboard_goes_on_after_any_control(context, labels, tmp_path):
    page = begin(context, labels)
    for control in ("#save", "summary", "summary"):
        for use in (page.click, lambda control: page.press(control, "Enter")):
            press(page, "1", "1")
            use(control)
            press(page, "Enter")
            assert chosen(page) == []
    page.click("#back")
    press(page, "Enter", "2", "1")
    assert sorted(saved(page, tmp_path)[1]) == [*[LABELS[0]] * 6, LABELS[1]]


def test_a_key_too_many_changes_nothing_and_tab_returns_to_a_question(context, captions):
    page = begin(context, captions)
    press(page, *"111111")
    answers = chosen(page)
    press(page, "2", "2", "Enter", "Backspace", "2")
    assert (len(answers), chosen(page)) == (6, answers)
    press(page, "Tab", "2", "2")
    assert chosen(page) == ["no", *answers[1:]]


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        (["0", "1", "2"], "012"),
        (["-1", "0", "2", "10"], "a02b"),
        ([f"kind {letter}" for letter in "abcdefghijk"], "1234567890a"),
    ],
)
def test_every_label_has_a_key_and_a_digit_has_its_own(context, tmp_path, names, keys):
    studies.study_asking_for(names, tmp_path)
    page = begin(context, tmp_path)
    assert page.locator("[name=label] kbd").all_inner_texts() == list(keys)
    for name, key in list(zip(names, keys, strict=True))[-2:]:
        page.focus("#screen")
        press(page, "Tab", key)
        assert chosen(page) == [name]


def test_the_check_asks_for_a_labels_meaning_in_the_studys_own_language(context, tmp_path):
    meanings = {"सही": "दूसरा वाक्य पहले से निकलता है।", "Falsch": "Der zweite Satz widerspricht dem ersten, größtenteils."}
    studies.study_asking_for(list(meanings), tmp_path / "study", premise="बिल्ली सो रही है", definitions=meanings)
    page = begin(context, tmp_path / "study")
    for understands in (True, True, True, False):
        asked = page.inner_text("legend bdi")
        meaning = next(text for label, text in meanings.items() if (label == asked) == understands)
        press(page, "1")
        page.locator("[name=check]").get_by_text(meaning, exact=True).click()
        press(page, "Enter")
    tally = unshortcut.study.tally(tmp_path / "study", save(page, tmp_path / "answers.json"))
    assert (tally.answers, tally.dropped["failed_check"]) == (3, 1)


def test_a_missed_question_is_shown_with_its_message_until_it_is_answered(context, captions):
    page = begin(context, captions)
    for box in page.locator("fieldset").all()[1:]:
        box.locator("input").first.check()
    assert page.is_disabled("#save")
    page.click("#next")
    picture, missed, message = (page.locator(each).bounding_box() for each in (".picture", ".marked", "#unanswered"))
    edges = [edge for box in (picture, missed, message) for edge in (box["y"], box["y"] + box["height"])]
    assert [0, *edges, 640] == sorted([0, *edges, 640])
    press(page, "1")
    assert (page.is_visible("#unanswered"), page.is_enabled("#save")) == (False, True)


def test_without_storage_the_rater_is_told_and_can_still_save(context, labels, tmp_path):
    context.add_init_script("Object.defineProperty(window, 'localStorage', { get() { throw new Error('blocked'); } })")
    page = begin(context, labels)
    press(page, "2", "1", "Enter")
    expect(page.locator("#storage")).to_be_in_viewport()
    page.click("#leave")
    assert saved(confirm(sign_in(page, "simulated-1")), tmp_path) == ("simulated-1", [LABELS[1]])


def test_the_page_fits_a_phone_in_either_theme(browser, labels):
    with browser.new_context(**PHONE, is_mobile=True, has_touch=True) as context:
        page = begin(context, labels, "simulated-" + "x" * 60)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert all(each.bounding_box()["height"] >= 44 for each in page.locator("fieldset label, #next").all())
        for theme, is_dark in (("light", False), ("dark", True)):
            page.emulate_media(color_scheme=theme)
            colours = page.evaluate(
                "(({color, backgroundColor}) => [color, backgroundColor])(getComputedStyle(document.body))"
            )
            ink, paper = (sum(map(int, re.findall(r"\d+", colour))) / 3 for colour in colours)
            assert (ink - paper) * (1 if is_dark else -1) > 180
