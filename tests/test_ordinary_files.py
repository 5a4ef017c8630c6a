"""Tables and texts as people really save them: read rightly, or refused with the cause."""

import bz2
import csv
import io
import json
import zipfile

import datasets
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from readers import labels_of, load, notes_on

from unshortcut import InputError
from unshortcut.data.cells import could_run
from unshortcut.data.formats import grid
from unshortcut.data.tables import read_table
from unshortcut.data.writing import write_table

TEXTS = [f"the parcel came on day {day} of the month" for day in range(40)]
OTHERS = [f"a reply that was sent {day} hours after it" for day in range(40)]
LABELS = ["0", "1"] * 20
LINES = ["text,label", *map(",".join, zip(TEXTS, LABELS, strict=True))]
CSV = "\n".join(LINES) + "\n"


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def labelled(*labels):
    cells = [labels[row % len(labels)] for row in range(6 * len(labels))]
    return {"text": ["some words"] * len(cells), "label": cells}


RECORDS = [json.dumps({"text": text, "label": label}) for text, label in zip(TEXTS, LABELS, strict=True)]
FORMS = {
    **{f"level-{level}.csv.bz2": bz2.compress(CSV.encode(), level) for level in range(1, 10)},
    "train.csv.zip": zipped({"train.csv": CSV}),
    "from-a-mac.zip": zipped({"set/": "", "set/a.csv": CSV, "__MACOSX/set/._a.csv": "x", "set/.DS_Store": "x"}),
    "lines.zip": zipped({"train.jsonl": "\n".join(RECORDS)}),
    "column-lists.json": json.dumps({"text": TEXTS, "label": LABELS}),
    "column-lists-indented.json": json.dumps({"text": TEXTS, "label": LABELS}, indent=1),
    "arrays.json": json.dumps([line.split(",") for line in LINES]),
    "a-row-a-line.json": '{"data": [\n' + ",\n".join(RECORDS) + "\n]}",
}


@pytest.mark.parametrize("name", FORMS)
def test_archives_and_json_layouts_read_as_the_plain_file(saved, name):
    data = load(saved(FORMS[name], name))
    assert (data.inputs, labels_of(data)) == ([TEXTS], LABELS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"train.csv": CSV, "test.csv": CSV}), "holds 'train.csv', 'test.csv'. Unpack it"),
        (FORMS["train.csv.zip"][:-30], "damaged or incomplete"),
    ],
    ids=["several", "cut"],
)
def test_a_zip_must_hold_one_whole_file(saved, content, message):
    with pytest.raises(InputError, match=message):
        load(saved(content, "data.zip"))


@pytest.mark.parametrize(
    "rows",
    [
        list(zip(TEXTS, LABELS, strict=True)),
        [tuple(line.split(",")) for line in LINES],
        list(map(json.loads, RECORDS)),
        {"text": TEXTS, "label": LABELS},
    ],
    ids=["tuples", "tuples with a header", "dictionaries", "lists"],
)
def test_plain_python_rows(rows):
    data = load(rows)
    assert (data.inputs, labels_of(data)) == ([TEXTS], LABELS)


@pytest.mark.parametrize("rows", [[("a b c", 0), ("d e f",)], {"text": TEXTS, "label": [0, 1]}])
def test_ragged_python_rows_are_refused(rows):
    with pytest.raises(InputError, match="of one length"):
        load(rows)


ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("text", ["plain", "café", "it’s 5 €", "<meta charset=latin2> é"])
def test_usual_encodings_need_no_flag(saved, encoding, text):
    assert load(saved(f"{CSV}{text},1".encode(encoding))).inputs == [[*TEXTS, text]]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("offset", [2**20 - 1, 3 * 2**20])
def test_the_first_accent_may_come_late_or_between_two_blocks(saved, encoding, offset):
    text = "x" * (offset - len(CSV)) + "é"
    assert load(saved(f"{CSV}{text},1\n".encode(encoding))).inputs[0][-1] == text


@pytest.mark.parametrize("text", ["\x1b[31mred\x1b[0m", "guilt\x7f?", "é\x01\x02\x08", "退\x00款"])
def test_utf8_may_hold_control_characters(saved, text):
    assert load(saved("text,label\n" + f"{text},0\n{text},1\n" * 9)).inputs == [[text] * 18]


@pytest.mark.parametrize(
    ("encoding", "classes"),
    [("cp1250", ["zły", "świetny"]), ("cp1251", ["да", "нет"]), ("gbk", ["差评", "好评"]), ("cp932", ["はい、", "否"])],
)
def test_a_named_encoding(saved, encoding, classes):
    path = saved(pd.DataFrame(labelled(*classes)).to_csv(index=False).encode(encoding))
    assert labels_of(load(path, encoding=encoding)) == classes * 6
    assert "--encoding" not in notes_on(path, encoding=encoding)


def test_a_named_encoding_holds_even_where_the_file_does_not_look_like_text(saved):
    assert load(saved("text,label\nł\x01\x02,0\nś\x01\x02,1\n".encode("cp1250")), encoding="cp1250").inputs == [
        ["ł\x01\x02", "ś\x01\x02"]
    ]


def test_a_named_encoding_wins_over_the_guess(saved):
    assert load(saved(f"{CSV}Ã©,1\n".encode("cp1252")), encoding="cp1252").inputs[0][-1] == "Ã©"
    assert load(saved(f'"text"{CSV[4:]}'.encode("utf-8-sig")), encoding="utf8").schema.inputs == ("text",)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Посылка пришла вовремя, спасибо"),
        ("cp1250", "Przesyłka dotarła późno i była zgnieciona"),
        ("gbk", "包裹很快就到了质量也很好"),
        ("cp932", "荷物はすぐに届きました"),
    ],
)
def test_older_encodings_need_no_flag(saved, encoding, text):
    texts = [f"{text} {n}" for n in range(12)]
    path = saved(pd.DataFrame({"text": texts, "label": [0, 1] * 6}).to_csv(index=False).encode(encoding))
    assert load(path).inputs == [texts]


def test_a_guessed_encoding_and_a_failed_one_name_the_flag(saved):
    assert "--encoding" in notes_on(saved(f"{CSV}zły,1\n".encode("cp1250")))
    with pytest.raises(InputError, match="name its encoding with --encoding"):
        load(saved(f"{CSV}Źle,1\n".encode("cp1250")), encoding="utf-8")


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(("first", "last"), [(11, 37), (11, 12), (1, 3)])
@pytest.mark.parametrize("layout", ["{text},{label}", "{label},{text}", "{id},{text},{label}"])
def test_rows_between_two_stray_quotes_are_not_lost(saved, layout, first, last, ending):
    texts = ["text", *TEXTS]
    texts[first], texts[last] = f'"{texts[first]}', f'{texts[last]}"'
    rows = zip(["id", *range(40)], texts, ["label", *LABELS], strict=True)
    path = saved(ending.join(layout.format(id=id, text=text, label=label) for id, text, label in rows))
    with pytest.raises(
        InputError, match=f"line {first + 1}: a quote opens a field that swallows the next {last - first} "
    ):
        load(path)


@pytest.mark.parametrize(
    "text", ["Dear all,\nit broke,\nAnn", "one, two\nthree, four\nfive", "size,colour\n3,red\n4,blue", "a,1\n", "\n\n,"]
)
def test_real_cells_of_several_lines_still_read(saved, text):
    csv.writer(buffer := io.StringIO()).writerow([text, 1])
    assert load(saved(CSV + buffer.getvalue())).inputs == [[*TEXTS, text]]


@pytest.mark.parametrize(
    ("labels", "classes", "skipped"),
    [
        *((["0", "1", mark], ("0", "1"), 6) for mark in ["NA", "N/A", "nan", "NULL", "None", "#N/A", "<NA>"]),
        (["TRUE", "FALSE", "NA"], ("FALSE", "TRUE"), 6),
        (["EU", "NA"], ("EU", "NA"), 0),
        (["EU", "NA", "#N/A"], ("EU", "NA"), 6),
        (["mild", "none", "severe"], ("mild", "none", "severe"), 0),
        ([0, 1, False, True], ("0", "1"), 0),
        (["0", "1", "false", "TRUE", "-"], ("0", "1"), 6),
        ([True, False], ("False", "True"), 0),
        (["true", "false", "unsure", "1"], ("1", "false", "true", "unsure"), 0),
        ([["good"], ["bad"], []], ("bad", "good"), 6),
    ],
)
def test_what_counts_as_a_class(labels, classes, skipped):
    data = load(labelled(*labels))
    assert (data.classes, data.rows_skipped) == (classes, skipped)


def test_true_is_one_in_json(saved):
    lines = [json.dumps({"text": "x", "label": label}) for label in (1, 0, True, False, "true", 0.0)]
    assert load(saved("\n".join(lines), "data.jsonl")).target.labels.tolist() == [1, 0] * 3


def test_na_beside_names_is_a_class_until_the_user_says_otherwise():
    rows = labelled("good", "bad", "NA", "#N/A")
    assert "pass --unlabelled" in notes_on(rows)
    assert load(rows, unlabelled=("NA",)).classes == ("bad", "good")
    assert load(labelled("0", "1", "NA"), unlabelled=("",)).classes == ("0", "1", "NA")


def test_a_first_row_labelled_true_is_no_header(saved):
    path = saved("".join(f"{text},{label == '1'}\n" for text, label in zip(TEXTS, LABELS, strict=True)))
    assert load(path).inputs == [TEXTS]


def test_classes_that_differ_in_letter_case_alone():
    with pytest.raises(InputError, match=r"'a', 'A' were merged .* --exact-labels"):
        load(labelled("a", "A"))
    assert "'a', 'A' were merged" in notes_on(labelled("a", "A", "b"))
    assert labels_of(load(labelled("a", "A", "b"), exact_labels=True)) == ["a", "A", "b"] * 6


def test_dotted_codes_are_classes():
    codes = [f"{chapter}.{section}" for chapter in (1, 2, 3) for section in range(1, 11)]
    assert labels_of(load(labelled(*codes))) == codes * 6


@pytest.mark.parametrize("extra", [[], ["-0.0", "0.0"]])
def test_many_fractions_are_continuous_until_the_user_says_otherwise(extra):
    numbers = [*extra, *(f"{whole}.{tenth}" for whole in (1, 2) for tenth in range(1, 10))]
    with pytest.raises(InputError, match=r"Continuous targets .* --exact-labels"):
        load(labelled(*numbers))
    assert len(load(labelled(*numbers), exact_labels=True).classes) == len(numbers)


@pytest.mark.parametrize(
    "spelling", ["%d %B %Y", "%b %d, %Y", "%A, %B %d, %Y at %I:%M %p", "%a %b %d %H:%M:%S PDT %Y", "%Y年%m月%d日", "%c"]
)
def test_dates_are_metadata(spelling):
    dates = [date.strftime(spelling) for date in pd.date_range("2024-01-01", periods=40, freq="223h")]
    assert load({"when": dates, "feedback": TEXTS, "label": LABELS}).schema.inputs == ("feedback",)


def test_text_that_mentions_dates_is_still_an_input():
    replies = [f"we will send a new one on {day} March 2024" for day in range(40)]
    assert load({"feedback": TEXTS, "reply": replies, "label": LABELS}).schema.inputs == ("feedback", "reply")


NUMBERS = {name: [row * 1.5 + len(name) for row in range(40)] for name in ("age", "fare", "height", "dose")}
FLAGS = [0, 0, 0, 1] * 10


@pytest.mark.parametrize(
    "columns", [{"label": LABELS}, {"name": [f"Mr John Smith{n}" for n in range(40)], "survived": LABELS}]
)
def test_a_table_of_numbers_is_refused(columns):
    with pytest.raises(InputError, match=r"seems to hold a table of numbers.*--input"):
        load(NUMBERS | columns)


def test_named_columns_are_taken_at_their_word():
    rows = {"response_a": TEXTS, "response_b": OTHERS, "label": LABELS}
    assert len(load(rows, inputs=("response_a", "response_b"), label="label")) == 40
    assert load({"text": TEXTS, "toxic": LABELS, "insult": FLAGS}, label="insult").target.labels.tolist() == FLAGS


@pytest.mark.parametrize(
    "columns",
    [
        {"label": LABELS, "verified": FLAGS, "is_reply": FLAGS},
        {"spam": LABELS, "deleted": [0] * 40},
        {"label": LABELS, "chosen": FLAGS, "rejected": FLAGS},
        {"label": LABELS, "options": [["0", "1"]] * 40},
        {"label": LABELS, "targets": [[f"group {n}"] for n in range(40)]},
        {"label": LABELS, "answer_1": LABELS, "answer_2": FLAGS},
        {"label": LABELS, **NUMBERS},
    ],
    ids=lambda columns: list(columns)[1],
)
def test_metadata_does_not_make_a_file_another_task(columns):
    data = load({"feedback": TEXTS, **columns})
    assert (data.inputs, labels_of(data)) == ([TEXTS], LABELS)


def test_every_wrong_column_is_named_before_the_file_is_read(saved, monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_ROWS", 20)
    path = saved("\n".join([LINES[0], *LINES[1:] * 10, "a,broken,row"]))
    with pytest.raises(InputError, match=r"no columns 'txt', 'reply', 'lable'\. Its columns are 'text', 'label'"):
        load(path, inputs=("txt", "reply"), label="lable")
    with pytest.raises(InputError, match="line 402: 3 fields"):
        load(path, inputs=("text",), label="label")


def test_a_json_column_may_first_come_late(saved, monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_ROWS", 20)
    data = load(saved("\n".join(['{"text": "new"}'] * 30 + RECORDS), "data.jsonl"), label="label")
    assert (len(data), data.rows_skipped) == (40, 30)


risky = st.text(st.sampled_from("'''=+-@ \t\r\n\",1a"), max_size=6)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(texts=st.lists(risky, min_size=1, max_size=5), suffix=st.sampled_from(["csv", "tsv"]))
def test_the_guard_against_formulas_comes_off_exactly(tmp_path, texts, suffix):
    path, frame = tmp_path / f"out.{suffix}", pd.DataFrame({"text": texts, "label": "+", "=sum": texts[::-1]})
    write_table(path, [frame])
    with path.open(newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter="," if suffix == "csv" else "\t") for cell in row]
    assert not any(map(could_run, cells))
    assert read_table(path).frame.to_dict("list") == frame.to_dict("list")


def test_an_apostrophe_beside_bare_formulas_is_text(saved):
    assert load(saved("text,label\n'@ann' she said,0\n@bob hi,1\n")).inputs == [["'@ann' she said", "@bob hi"]]


def test_a_folder_of_texts_for_each_class(saved, tmp_path):
    for name, text in {"neg/1.txt": "Hi, all\r\nbad\r\n", "pos/2.TXT": "Hi, all\nfine", "README.txt": "about"}.items():
        saved(text, name)
    data = load(tmp_path)
    assert (data.inputs, labels_of(data)) == ([["Hi, all\nbad", "Hi, all\nfine"]], ["neg", "pos"])
    assert data.is_by_class
    assert "ignored 1 files that are not the texts of a class: 'README.txt'" in notes_on(tmp_path)


def test_a_folder_of_texts_gets_one_note_on_encodings(saved, tmp_path):
    for number in range(10):
        saved(f"café {number}".encode("cp1252"), f"{'ab'[number // 5]}/{number}")
    assert load(tmp_path).inputs == [[f"café {number}" for number in range(10)]]
    assert notes_on(tmp_path).count("--encoding") == 1


@pytest.mark.parametrize(
    "shard", [CSV, CSV.replace(",", "\t"), CSV.replace("text,label", "satz,klasse"), "\n".join(RECORDS)], ids=range(4)
)
def test_shards_named_txt_are_still_a_table(saved, tmp_path, shard):
    saved(shard, "part-0.txt")
    saved(shard, "part-1.txt")
    assert load(tmp_path).inputs == [TEXTS * 2]


@pytest.mark.parametrize("feature", [datasets.Sequence, datasets.LargeList, lambda item: [item]])
def test_a_list_of_class_labels_keeps_its_names(tmp_path, feature):
    features = datasets.Features(text=datasets.Value("string"), label=feature(datasets.ClassLabel(names=["no", "ok"])))
    rows = datasets.Dataset.from_dict({"text": TEXTS[:3], "label": [[1], [0], []]}, features)
    rows.to_parquet(tmp_path / "data.parquet")
    assert labels_of(load(rows)) == labels_of(load(tmp_path / "data.parquet")) == ["ok", "no"]


def test_lists_as_older_versions_of_datasets_describe_them(tmp_path):
    features = {"label": [{"_type": "ClassLabel", "names": ["no", "ok"]}], "spans": [[{"_type": "Value"}]]}
    table = pa.table({"text": TEXTS[:2], "label": [[1], [0]], "spans": [[[1]], [[2]]]})
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(table.replace_schema_metadata(metadata), tmp_path / "data.parquet")
    assert labels_of(load(tmp_path / "data.parquet")) == ["ok", "no"]


@pytest.mark.parametrize(
    ("address", "asked"),
    [
        (r"C:\data\set", (r"C:\data\set",)),
        ("d:/data/set:train", ("d:/data/set",)),
        (r"C:\data\set:small:train", (r"C:\data\set", "small")),
        ("owner/set:small:train", ("owner/set", "small")),
    ],
)
def test_a_windows_drive_is_part_of_a_data_sets_name(monkeypatch, address, asked):
    available = {asked: {"train": datasets.Dataset.from_dict({"text": TEXTS, "label": LABELS})}}
    monkeypatch.setattr(datasets, "load_dataset", lambda *names: available[names])
    assert load(f"hf:{address}").inputs == [TEXTS]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = name if "hidden" in name.lower() else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_passed_over(tmp_path, state):
    rows = [line.split(",") for line in LINES]
    path = workbook(tmp_path / "book.xlsx", **{state: rows[:5], "rows": rows})
    assert load(path).inputs == [TEXTS]
    assert f"the hidden sheets '{state}' were not read" in notes_on(path)


def test_an_error_in_a_sheet_reads_as_it_is_shown(tmp_path):
    path = workbook(tmp_path / "book.xlsx", rows=[["text", "label"], ["#N/A", "a"], ["fine", "b"], ["lost", "#REF!"]])
    assert load(path).inputs == [["#N/A", "fine"]]
    assert all(words in notes_on(path) for words in ("error, such as #N/A", "skipped 1 unlabelled row (label '#REF!'"))
