import csv
import datetime
import gzip
import io
import json

import datasets
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from unshortcut import InputError
from unshortcut.core.console import collecting_notes
from unshortcut.core.options import DataOptions
from unshortcut.data import limits
from unshortcut.data.cells import is_guarded
from unshortcut.data.tables import read_table
from unshortcut.data.writing import write_table
from unshortcut.tasks.loading import load_examples, load_matching

HEADER = ["premise", "hypothesis", "label"]
ROWS = [
    ["A café, by the sea; it’s shut.", "None", "yes"],
    ['She said "no" twice', "NA", "no"],
    ["two\nlines", "007", "yes"],
    ["null", "a\ttab", "no"],
]
FRAME = pd.DataFrame(ROWS, columns=HEADER)


def delimited(rows=(HEADER, *ROWS), **options):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n"} | options).writerows(rows)
    return buffer.getvalue()


def content(source, **reading):
    data = load_examples(source, DataOptions(**reading))
    return [
        [*cells, data.classes[label].lower()] for *cells, label in zip(*data.inputs, data.target.labels, strict=True)
    ]


RECORDS = FRAME.to_dict("records")
FORMS = {
    "plain.csv": delimited(),
    "bom.csv": delimited().encode("utf-8-sig"),
    "utf16.txt": delimited(delimiter="\t").encode("utf-16"),
    "utf16-no-mark.csv": delimited().encode("utf-16-be"),
    "windows.csv": delimited(delimiter=";", lineterminator="\r\n").encode("cp1252"),
    "sep.csv": "sep=;\n" + delimited(delimiter=";"),
    "quoted.tsv": delimited(delimiter="\t", quoting=csv.QUOTE_ALL),
    "title.csv": delimited([["Export, March"], ["By the data team", "", ""], [], HEADER, *ROWS]),
    "empty-rows.csv": delimited([HEADER, [], *ROWS[:2], ["", "", ""], *ROWS[2:], [], []]),
    "trailing.csv": delimited([HEADER, *([*row, ""] for row in ROWS)]),
    "header-twice.csv": delimited([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "case.csv": delimited([[" Premise", "HYPOTHESIS ", "Label"], [*ROWS[0][:2], " YES "], *ROWS[1:]]),
    "rows.csv.gz": gzip.compress(delimited().encode()),
    "rows.jsonl.gz": gzip.compress("\r\n\r\n".join(map(json.dumps, RECORDS)).encode()),
    "array.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "by-column.json": FRAME.to_json(),
    "split.json": FRAME.to_json(orient="split"),
    "rows.parquet": FRAME.to_parquet(),
}


@pytest.mark.parametrize("name", FORMS)
def test_saved_forms_read_as_the_clean_file(saved, name):
    assert content(saved(FORMS[name], name)) == ROWS


def test_what_was_assumed_is_noted(saved):
    with collecting_notes() as notes:
        content(saved(FORMS["windows.csv"]))
        content(saved(FORMS["title.csv"]))
    assert all(word in " ".join(notes) for word in ("--encoding", "semicolons", "title", "Guessed the columns"))


@pytest.mark.parametrize(
    "convert", [lambda frame: frame.set_axis([9, 9, 3, 1]), pl.DataFrame, datasets.Dataset.from_pandas]
)
def test_frames_in_memory(convert):
    assert content(convert(FRAME)) == ROWS


def test_a_sheet_below_a_title(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame([["Read me"]]).to_excel(book, sheet_name="about", header=False, index=False)
        FRAME.assign(label=[1, 0, 1.0, 0]).to_excel(book, sheet_name="rows", startrow=2, startcol=1, index=False)
    assert content(tmp_path / "book.xlsx") == [[*row[:2], label] for row, label in zip(ROWS, "1010", strict=True)]


def test_shards_as_a_list_a_pattern_or_a_folder(saved, tmp_path):
    shards = [saved(delimited([HEADER, *ROWS[:2]]), "part-0.csv"), saved(delimited([HEADER, *ROWS[2:]]), "part-1.csv")]
    assert content(shards) == content(tmp_path / "part-*.csv") == content(tmp_path) == ROWS
    saved(delimited(), "test.csv")
    with pytest.raises(InputError, match="not shards of one table"):
        content(tmp_path)


def test_hub_data_keeps_its_class_names_and_order(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    rows = datasets.Dataset.from_pandas(FRAME.assign(label=[0, 1, -1, 1])).cast_column(
        "label", datasets.ClassLabel(names=["yes", "no"])
    )
    rows.to_parquet(tmp_path / "set" / "train.parquet")
    datasets.DatasetDict(train=rows).save_to_disk(tmp_path / "saved")
    for source in (
        rows,
        tmp_path / "set" / "train.parquet",
        f"hf:{tmp_path / 'set'}",
        f"hf:{tmp_path / 'saved'}:train",
    ):
        data = load_examples(source, DataOptions())
        assert (data.classes, data.target.labels.tolist(), data.rows_skipped) == (("yes", "no"), [0, 1, 1], 1)
    with pytest.raises(InputError, match="no split 'dev'"):
        read_table(f"hf:{tmp_path / 'saved'}:dev")


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("Reviews, March 2024\nReview,Stars\ngood,1\nbad,2\n", ["Review", "Stars"], 2),
        ("subject,kind\na,b\nc,question\n" + "d,e\n" * 8 + "question,message\n", ["subject", "kind"], 11),
        ("Satz;Klasse;Preis\neins;a;1,50\nzwei;b;2,25\n", ["Satz", "Klasse", "Preis"], 2),
        ('text\na\n""\ntext\nb\n', ["text"], 4),
    ],
)
def test_the_header_is_found_and_no_row_is_lost(saved, text, columns, rows):
    table = read_table(saved(text))
    assert (table.columns, len(table.frame)) == (columns, rows)


def test_values_that_parquet_cannot_hold_are_written_as_text(tmp_path):
    when = [datetime.date(2020, 1, 1), datetime.datetime(2020, 1, 1, 9)]
    write_table(
        tmp_path / "out.parquet", [pd.DataFrame({"meta": [{}, {}], "bin": pd.cut([1, 2], [0, 1, 2]), "when": when})]
    )
    assert pl.read_parquet(tmp_path / "out.parquet").row(1) == ("{}", "(1, 2]", "2020-01-01 09:00:00")


def test_a_tsv_that_never_quotes_keeps_its_quotes(saved):
    text = 'text\tlabel\n"Opens a quote\ta\nplain\tb\nand closes one"\ta\n'
    assert content(saved(text, "glue.tsv")) == [['"Opens a quote', "a"], ["plain", "b"], ['and closes one"', "a"]]


cells = st.text(st.sampled_from("ab é\"',;\t\n|0.N"), min_size=1, max_size=12).filter(lambda cell: cell.strip() == cell)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    rows=st.lists(st.lists(cells, min_size=3, max_size=3), min_size=1, max_size=6),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    above=st.sampled_from([[], [["A title"], []]]),
)
def test_any_table_survives_a_spreadsheets_ways_of_saving(saved, rows, delimiter, encoding, ending, quoting, above):
    assume(not any(is_guarded(cell) for row in rows for cell in row))
    text = delimited([*above, HEADER, *rows], delimiter=delimiter, lineterminator=ending, quoting=quoting)
    assert read_table(saved(text.encode(encoding))).frame.to_numpy().tolist() == rows


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    rows=st.lists(st.lists(cells, min_size=3, max_size=3), min_size=1, max_size=6),
    suffix=st.sampled_from(["csv", "tsv", "jsonl", "json", "csv.gz", "parquet"]),
)
def test_what_we_write_we_read_back(tmp_path, rows, suffix):
    write_table(tmp_path / f"out.{suffix}", [pd.DataFrame([row], columns=HEADER) for row in rows])
    assert read_table(tmp_path / f"out.{suffix}").frame.to_numpy().tolist() == rows


def test_csv_cells_cannot_run_as_formulas(tmp_path):
    write_table(tmp_path / "out.csv", [pd.DataFrame({"=name": ["=1+1", "@cmd", " +x", "-2+3", "-2.5", "a=b"]})])
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "'=name",
        "'=1+1",
        "'@cmd",
        "' +x",
        "'-2+3",
        "-2.5",
        "a=b",
    ]


def test_a_later_chunk_may_bring_new_columns_and_types(tmp_path):
    chunks = [
        pd.DataFrame({"a": [1], "b": [1]}, dtype=object),
        pd.DataFrame({"a": [1.5], "b": ["x"], "c": [[1]]}, dtype=object),
    ]
    write_table(tmp_path / "out.parquet", chunks)
    assert pl.read_parquet(tmp_path / "out.parquet").rows() == [(1, "1", None), (1.5, "x", [1])]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "text,label\n", "is empty"),
        ("a.csv", 'text,label\n"one\ntwo",a\nthree, with comma,b\nfour,a\n', "line 4: 3 fields where the header has 2"),
        ("a.csv", "text,label\none,a\ntwo\nthree,b\n", "line 3: 1 field where"),
        ("a.tsv", 'text\tlabel\n"one" x\ta\ntwo\tb\textra\n', "line 3: 3 fields"),
        ("a.csv", 'text,label\none,a\n"two,b\nthree,a\n', "line 3: a quote opens"),
        ("a.csv", "text,text,label\na,b,c\n", "more than one column called 'text'"),
        ("a.csv", "text,label\none,a\ntwo,A\n", "only one class"),
        ("a.csv", "text,label,gold_label\none,a,a\ntwo,b,b\n", "could be any of 'label', 'gold_label'"),
        (
            "a.csv",
            "a,b,c,label\n" + "".join(f"{i} x y,{i} y z,{i} z x,{i % 2}\n" for i in range(9)),
            "Choose with --input",
        ),
        ("a.csv", "".join(f"text number {i},{'ab'[i % 2]}\n" for i in range(9)), "no header"),
        (
            "a.csv",
            "text,label\n" + "".join(f"t,{i % 15 / 7}\n" for i in range(90)),
            "Continuous targets are not supported",
        ),
        ("a.jsonl", '{"text": "x", "label": "a"}\n{"text": "y", \n', "line 2, column 14: not valid JSON"),
        ("a.csv.gz", gzip.compress(delimited().encode())[:-12], "damaged or incomplete"),
        ("a.parquet", b"PAR1 and no more", "not a Parquet file"),
        ("a.xlsx", b"PK\x03\x04 and no more", "not a spreadsheet"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_bad_files_are_refused_with_their_cause(saved, name, text, message):
    with pytest.raises(InputError, match=message):
        content(saved(text, name))


@pytest.mark.parametrize(
    ("limit", "value"),
    [("FIELD_CHARACTERS", 20), ("COLUMNS", 2), ("CLASSES", 1), ("LINE_CHARACTERS", 30), ("DECOMPRESSED_BYTES", 50)],
)
def test_limits_are_named(saved, monkeypatch, limit, value):
    monkeypatch.setattr(limits, "COMPRESSION_RATIO", 0 if limit == "DECOMPRESSED_BYTES" else 200)
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=f"limit (is|of) {value}"):
        content(saved(FORMS["rows.csv.gz"], "rows.csv.gz"))


@pytest.mark.parametrize(
    ("labels", "classes", "skipped"),
    [
        (["1", "1.0", 1, 1.0, "2", "10"], ("1", "2", "10"), 0),
        (["None", "NA", "null", "007", "7"], ("007", "7", "NA", "None", "null"), 0),
        (["a", "b", "-", "", None, float("nan")], ("a", "b"), 4),
        ([0, 1, 2, -1], ("0", "1", "2"), 1),
        ([-1, 1], ("-1", "1"), 0),
        ([-1, 0, 1], ("-1", "0", "1"), 0),
        (["+", "-"], ("+", "-"), 0),
    ],
)
def test_classes_and_unlabelled_rows(labels, classes, skipped):
    data = load_examples(pd.DataFrame({"text": "x", "label": pd.Series(labels, dtype=object)}), DataOptions())
    assert (data.classes, data.rows_skipped) == (classes, skipped)


@pytest.fixture
def as_test():
    schema = load_examples(FRAME, DataOptions()).schema

    def load(labels, columns=HEADER, **reading):
        frame = pd.DataFrame([["p", "h", label] for label in labels], columns=columns)
        return load_matching(frame, schema, ["hate", "neither", "offensive"], DataOptions(**reading), "test")

    return load


def test_test_files_match_by_name_never_by_position(as_test):
    assert as_test(["OFFENSIVE", "Hate"], ["sentence1", "sentence2", "gold_label"]).target.labels.tolist() == [2, 0]
    assert as_test(["hate"], ["b", "a", "label"], rename={"a": "premise", "b": "hypothesis"}).inputs == [["h"], ["p"]]
    with pytest.raises(InputError, match="--rename OLD=premise"):
        as_test(["hate"], ["a", "b", "label"])
    with pytest.raises(InputError, match="row 2: the label 'spam' is not among"):
        as_test(["hate", "spam"])


def test_coarser_labels(as_test):
    mapped = as_test(["hateful", "neither"], label_map={"hateful": ["hate", "offensive"]})
    assert (mapped.classes, mapped.target.from_model.tolist()) == (("hateful", "neither"), [0, 1, 0])
    assert as_test(["non-hate", "hate", "not_hate"]).target.labels.tolist() == [1, 0, 1]
    with pytest.raises(InputError, match="overlap"):
        as_test(["non-hate", "neither"])


@pytest.mark.parametrize(
    ("name", "inputs", "label", "rows", "skipped"),
    [
        ("snli_1.0_dev.jsonl", ("sentence1", "sentence2"), "gold_label", 69, 1),
        ("glue_mnli_train.tsv", ("sentence1", "sentence2"), "gold_label", 48, 0),
        ("glue_qnli_dev.tsv", ("question", "sentence"), "label", 60, 0),
        ("hans.txt", ("sentence1", "sentence2"), "gold_label", 60, 0),
        ("fever_symmetric_v0.1_generated.jsonl", ("claim", "evidence_sentence"), "label", 60, 0),
    ],
)
def test_public_files_as_their_authors_save_them(public_data, name, inputs, label, rows, skipped):
    data = load_examples(public_data / "formats" / name, DataOptions())
    assert (data.schema.inputs, data.schema.label, len(data), data.rows_skipped) == (inputs, label, rows, skipped)


def test_nested_values_are_never_text():
    frame = pd.DataFrame({"claim": ["a b c", "d e f"], "evidence": [[[1, None]], [[2, "Page"]]], "label": ["x", "y"]})
    assert load_examples(frame, DataOptions()).schema.inputs == ("claim",)
    with pytest.raises(InputError, match="'evidence' holds nested values"):
        load_examples(frame, DataOptions(inputs=["claim", "evidence"]))
