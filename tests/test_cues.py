"""Cues as a person reads them, and dates as people write them."""

import numpy as np
import pandas as pd
import pytest

import unshortcut
from unshortcut.shortcuts.kinds.metadata import parse, respelled

CHINESE = "那个 这个 我的 手机 椅子 台灯 已经 收到 今天 很快 退出 款式 客服 包装"
JAPANESE = "この 商品 は が を です ます とても 届き ました キャンプ セール メール 今日"
THAI = "สินค้า วันนี้ ได้รับ แล้ว ครับ เดิน กลางคืน ของ ส่ง เร็ว งาน ยืน กิน ดี ทำ น้อง"
ENGLISH = "red blue green parcel chair phone lamp table quick late broken sturdy"


def planted(vocabulary, cues, space="", rows=600):
    """Random words. Half of the rows of the class "yes" also have one of the cues, somewhere."""
    rng, texts = np.random.default_rng(0), []
    for row in range(rows):
        words = list(rng.choice(vocabulary.split(), 6))
        if row % 4 == 0:
            words.insert(rng.integers(7), rng.choice(cues))
        texts.append(space.join(words))
    return pd.DataFrame({"text": texts, "label": ["yes", "no"] * (rows // 2)})


def cues_of(frame, spec="only:text"):
    result = unshortcut.audit(frame, shortcuts=spec, inputs="text").shortcuts[0]
    return {cue.cue: cue.rows for cue in result.cues if cue.label == "yes"}


@pytest.mark.parametrize(
    ("vocabulary", "cues"),
    [
        (CHINESE, ["退款"]),
        (CHINESE, ["退款", "退货"]),
        (CHINESE, ["要求退款"]),
        (CHINESE, ["差"]),
        (JAPANESE, ["キャンセル"]),
        (JAPANESE, ["サーバー"]),
        (THAI, ["คืนเงิน"]),
        (THAI, ["น้ำรั่ว"]),
    ],
)
def test_a_cue_in_a_script_without_spaces_is_a_whole_word(vocabulary, cues):
    frame = planted(vocabulary, cues)
    rows = {cue: frame["text"].str.contains(cue).sum() for cue in cues}
    assert cues_of(frame) == rows
    assert unshortcut.audit(frame, shortcuts=f"words:{cues[0]}").shortcuts[0].rows == rows[cues[0]]


def test_free_text_in_metadata_has_whole_words_as_cues():
    frame = planted(CHINESE, ["退款"]).rename(columns={"text": "remark"}).assign(text=range(600))
    assert cues_of(frame, "column:remark")["remark has 退款"] == 150


@pytest.mark.parametrize(
    ("cues", "word"),
    [
        (["Sent from the office"], {"sent", "office"}),
        (["because of the weather"], {"weather"}),
        (["aus dem Lager"], {"lager"}),
        ([f"the {colour} office" for colour in ENGLISH.split()], {"office"}),
    ],
)
def test_a_function_word_gives_way_to_a_telling_cue_in_the_same_rows(cues, word):
    ((cue, rows),) = cues_of(planted(ENGLISH, cues, " ")).items()
    assert word & set(cue.split())
    assert rows == 150


def test_a_function_word_that_is_the_cue_itself_stays():
    assert cues_of(planted(ENGLISH, ["not"], " ")) == {"not": 150}


def test_a_value_that_is_cut_is_shown_as_cut():
    frame = pd.DataFrame({"text": range(100), "source": ["x" * 81, "y" * 80] * 50, "label": ["yes", "no"] * 50})
    cues = unshortcut.audit(frame, shortcuts="column:source", inputs="text").shortcuts[0].cues
    assert {cue.cue for cue in cues} == {f"source = {'x' * 80}…", f"source = {'y' * 80}"}


@pytest.mark.parametrize(
    "spelling",
    [
        "{0.day} {0:%b %Y}",
        "{0:%B} {0.day}, {0:%Y}",
        "{0:%a, %d %b %Y %H:%M:%S} GMT",
        "{0:%a %b %d %H:%M:%S} +0000 {0:%Y}",
        "{0:%a %b %d %H:%M:%S} PDT {0:%Y}",
        "{0:%a %b %d %Y %H:%M:%S} GMT+0100 (Central European Standard Time)",
        "{0:%d/%b/%Y:%H:%M:%S} +0000",
        "{0:%I:%M %p} - {0.day} {0:%b %Y}",
        "{0:%m/%d/%Y %I:%M %p} EST",
        "{0:%a %d/%m/%Y}",
        "{0:%d. %m. %Y}",
        "{0:%d-%b-%y}",
        "{0:%d%b%Y}",
        "{0:%Y-%b-%d}",
        "{0:%Y%m%dT%H%M%SZ}",
        "{0.year}年{0.month}月{0.day}日",
    ],
)
def test_dates_in_any_usual_spelling_are_probed_as_dates(spelling):
    days = pd.date_range("2024-01-01 10:00", periods=210)
    labels = np.where(days.day_name() == "Sunday", "yes", "no")
    frame = pd.DataFrame({"text": range(210), "sent": map(spelling.format, days), "label": labels})
    assert cues_of(frame, "column:sent") == {"sent in Sunday": 30}


def test_an_offset_after_gmt_keeps_its_sign():
    spelled = respelled(["mon mar 04 2024 10:00:00 gmt+0100 (central european standard time)"])
    assert parse(spelled, day_first=False)[0] == pd.Timestamp("2024-03-04 09:00", tz="UTC")
