"""The readers and writers of tables, apart from any model."""

import csv
import datetime
import gzip
import io
import json
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from anygram.errors import InputError
from anygram.formats import files
from anygram.formats.tables import sequences
from anygram.formats.tables.options import TableOptions
from anygram.formats.tables.reading import read_rows
from anygram.formats.tables.rows import Rows
from anygram.formats.tables.times import sort_key
from anygram.formats.tables.writing import render, write_columns, write_pieces

TEXTS = ["the kettle, on", 'a "cup"', "naïve; 日本"]
PLAIN = 'item,sentence,rt\n1,"the kettle, on",1.5\n2,"a ""cup""",2\n3,naïve; 日本,-4\n'
SEMICOLONS = 'item;sentence;rt\n1;the kettle, on;1,5\n2;"a ""cup""";2\n3;"naïve; 日本";-4\n'


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def texts(source, **options):
    batches = sequences.read_cells([source], TableOptions(**options))
    return [text for cells in batches for text in cells.texts()]


def tokens(*sources, **options):
    batches = sequences.read_cells(sources, TableOptions(**options))
    return [list(part) for c in batches for part in np.split(np.array(c.tokens), c.ends)[:-1]]


def convert(source, output, **options):
    batches = (parse().table for parse in read_rows(source, TableOptions(**options)))
    write_pieces((render(table, output.suffix[1:]) for table in batches), output, output.suffix[1:])
    return output


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", 256)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", PLAIN),
        ("a.CSV", "\ufeff" + PLAIN.replace("\n", "\r\n").rstrip()),
        ("a.csv", PLAIN.encode("utf-16")),
        ("a.csv.gz", gzip.compress(PLAIN.encode())),
        ("a.csv", SEMICOLONS),
        ("a.csv", "sep=;\n" + SEMICOLONS),
        ("a.csv", "Stimuli, second list;;\n;;\n" + SEMICOLONS.replace("\n3", "\n;;\n \n3")),
        ("a.csv", "Stimuli\nMade on,Monday\n\n" + PLAIN + ",,\n\n"),
        ("a.csv", ',sentence\n0,"the kettle, on"\n1,"a ""cup"""\n2,naïve; 日本\n'),
        ("a.csv", 'sentence\n"the kettle, on"\n"a ""cup"""\nnaïve; 日本\n'),
        ("a.tsv", 'n\tsentence\n1\tthe kettle, on\n2\ta "cup"\n3\tnaïve; 日本\n'),
        ("a.tsv", 'n\tsentence\n1\tthe kettle, on\n2\t"a ""cup"""\n3\tnaïve; 日本\n'),
        ("a.jsonl", "\n\n".join(json.dumps({"n": 1, "sentence": text}) for text in TEXTS)),
        ("a.json", json.dumps([{"sentence": text} for text in TEXTS], indent=1)),
    ],
    ids=lambda value: value if len(value) < 10 else "",
)
@pytest.mark.parametrize("field", [None, "sentence"])
def test_a_table_saved_in_other_ways_is_the_same(tmp_path, name, content, field):
    assert texts(saved(tmp_path, name, content), field=field) == TEXTS


@pytest.mark.parametrize("before", [0, 20_000])
def test_quotation_marks_in_raw_tsv_join_no_rows(tmp_path, before):
    words = ["and"] * before + ['"Come', 'here,"', "she", '"said"', "so"]
    lines = "".join(f"{word}\t{n}\n" for n, word in enumerate(words))
    assert texts(saved(tmp_path, "a.tsv", "word\tn\n" + lines)) == words


@pytest.mark.parametrize("seed", range(6))
def test_cells_survive_any_cut_between_chunks(tmp_path, small_chunks, seed):
    draw = random.Random(seed)
    rows = [
        [str(n), "x" + "".join(draw.choices('ab ,;"\né\t', k=draw.randrange(12)))]
        for n in range(200)
    ]
    content = io.StringIO()
    csv.writer(content, lineterminator="\n").writerows([["n", "text"], *rows])
    source = saved(tmp_path, "a.csv", content.getvalue())
    assert texts(source) == [text for _, text in rows]
    assert convert(source, tmp_path / "b.csv").read_bytes() == source.read_bytes()
    lines = convert(source, tmp_path / "b.jsonl").read_bytes().splitlines()
    assert list(map(json.loads, lines)) == [{"n": int(n), "text": text} for n, text in rows]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("a,b\nx,y\n", {}, "among 'a', 'b'"),
        ("a,b\nx,y\n", {"field": "c"}, "no column 'c'.*'a', 'b'"),
        ("a,b\nx,y\n", {"field": "a", "group": "g"}, "no column 'g' .--group"),
        ('n,text\n1,"x\ny"\n\n' + "2,z\n" * 99 + "3,u,v\n", {}, "line 104: the row has 3 cells"),
        ('n,text\n1,x\n2,"y\n3,z\n', {}, "line 3: a quoted cell lacks"),
        ('n,text\n1,x\n2,"y" z\n', {}, "line 3: a quoted cell goes on"),
        ("u1,home,cart,exit\nu2,home\nu3,home,exit\n", {}, "--separator"),
        ('g,text\n1,"x\ny"\n\n,z\n', {"group": "g"}, "line 5: the column 'g' has nothing"),
        ("text,n\nx,1\ny,-2\n", {"weight": "n"}, "line 3: the column 'n' has '-2'"),
        ("1,the cat\n2,a dog\n3,a hen\n", {}, "no header"),
        ("the cat sat down\na dog\n", {}, "no header"),
        ("", {}, "is empty"),
    ],
)
def test_a_fault_is_named(tmp_path, small_chunks, content, options, message):
    with pytest.raises(InputError, match=message):
        list(sequences.read_cells([saved(tmp_path, "a.csv", content)], TableOptions(**options)))


def test_ragged_rows_can_be_skipped(tmp_path):
    faults = []
    source = saved(tmp_path, "a.csv", "n,text\n1,x\n2\n3,y\n2\n4,z\n")
    assert texts(source, on_malformed=faults.append) == ["x", "y", "z"]
    assert [fault.split(", ")[-1][:6] for fault in faults] == ["line 3", "line 5"]


def test_lists_and_arrays_are_tokens(tmp_path):
    rows = [["log in", "pay"], [], ["log out"]]
    assert tokens(saved(tmp_path, "a.jsonl", "\n".join(map(json.dumps, rows)))) == rows
    objects = "\n".join(json.dumps({"n": 1, "steps": row}) for row in rows)
    assert tokens(saved(tmp_path, "b.jsonl", objects)) == rows
    for spell in json.dumps, repr:
        assert tokens(pa.table({"steps": list(map(spell, rows))})) == rows
    assert texts(pa.table({"text": ["[1] and [2]"]})) == ["[1] and [2]"]
    assert tokens(pa.table({"ids": [[5, 6], None, [7]]})) == [[5, 6], [], [7]]


@pytest.mark.parametrize(
    "rising",
    [
        ["-1", "2", "10", "10.5"],
        ["2024-03-31T03:10:00+02:00", "2024-03-31 02:20:00.5+01:00", "2024-03-31T01:30:00Z"],
        ["2024-01-02", "2024-01-02 9:05", "2024/01/02 10:00:01", "20240102T100002"],
        ["31/01/2024 23:00", "01/02/2024 01:00", "02/02/2024"],
        ["1/31/24 12:10 AM", "1/31/24 9:00 am", "1/31/24 12:05 PM", "2/1/24 1:00 p.m."],
        ["02.01.2024 10:00", "01.02.2024 09:00:00,5"],
        ["Tue, 2 Jan 2024 10:00:00 +0100", "January 2nd, 2024 at 9:30 GMT", "02-Jan-24 05:00 EST"],
        ["31/Jan/2024:10:00:00 +0530", "Wed Jan 31 05:00:00 UTC 2024", "2024-01-31 1:00 UTC-5"],
        ["2024-07-01 12:00 Europe/Paris", "2024-07-01 11:30 Europe/London"],
        ["9:05", "10:00", "1:00 pm"],
    ],
)
def test_times_sort_as_times(rising):
    assert np.all(np.diff(sort_key(Rows(pa.table({"t": rising}), "a", str), "t")) > 0)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["2024-01-01", "soon"], "1: .*'soon'"),
        (["2024-01-01", "2024-02-30"], "1: .*'2024-02-30'"),
        (["01/02/2024", "02/01/2024"], "0: .*day or month"),
        (["2024-01-01 10:00Z", "2024-01-01 11:00"], "1: .*time zone"),
        (["2024-01-01 10:00 Mars/Olympus"], "0: .*a zone"),
        (["1", "2", "x"], "2: .*'x'"),
        (["1", None], "1: .*nothing"),
    ],
)
def test_a_time_that_cannot_be_read_is_named(times, message):
    with pytest.raises(InputError, match=message):
        sort_key(Rows(pa.table({"t": times}), "a", str), "t")


def log(folder, rows, name="log.csv"):
    return saved(folder, name, "case,step,time\n" + "".join(f"{c},{s},{t}\n" for c, s, t in rows))


EVENTS = [(case, f"step {case * time % 7}", time) for case in range(30) for time in range(case + 1)]
CASES = [[step for case, step, _ in EVENTS if case == wanted] for wanted in range(30)]


def test_shuffled_rows_in_several_files_make_the_same_sequences(tmp_path, small_chunks):
    rows = random.Random(0).sample(EVENTS, len(EVENTS))
    halves = log(tmp_path, rows[:200]), log(tmp_path, rows[200:], "more.csv")
    assert tokens(*halves, group="case", sort="time") == CASES


def test_a_large_table_streams_if_it_can_and_is_refused_if_it_must(
    tmp_path, small_chunks, monkeypatch
):
    monkeypatch.setattr(sequences, "HELD_FREELY", 500)
    ordered = log(tmp_path, EVENTS)
    interleaved = log(tmp_path, [*EVENTS[:1], *EVENTS[1:2], *EVENTS[3:], EVENTS[2]], "b.csv")
    assert tokens(interleaved, group="case") == CASES
    monkeypatch.setattr(sequences, "_room", lambda: 2000)
    assert tokens(ordered, group="case") == CASES
    with pytest.raises(InputError, match="leave out --sort"):
        tokens(ordered, group="case", sort="time")


def test_the_guard_stops_formulas_and_leaves_numbers(tmp_path):
    safe = ["+7", "-5", "-0.5", "-1,5", "+1e-3", "-5%", "-", "a=b", "'=1"]
    run = ["=1", "+A1", "-1+1", "@x", " =1", "-2e", "--", "-.", "\t1"]
    write_columns({"=name": np.array(safe + run, object)}, tmp_path / "a.csv", exact=("=name",))
    with open(tmp_path / "a.csv", newline="") as file:
        assert [row[0] for row in csv.reader(file)] == ["'=name", *safe, *("'" + t for t in run)]


def test_numbers_become_numbers_only_if_all_are(tmp_path, small_chunks):
    rows = [f"{n},{n},{n},{n}\n" for n in range(100)]
    source = saved(tmp_path, "a.csv", "".join(["whole,real,code,note\n", *rows, ",0.5,007,n/a\n"]))
    table = pq.read_table(convert(source, tmp_path / "a.parquet"))
    assert table.schema.types == [pa.int64(), pa.float64(), pa.string(), pa.string()]
    assert table.to_pylist()[-1] == {"whole": None, "real": 0.5, "code": "007", "note": "n/a"}


def test_json_members_that_come_late_or_change_type_are_kept(tmp_path, small_chunks):
    rows = [{"text": "a", "day": "2024-01-01", "n": 1, "id": 1, "meta": {"a": 1}}] * 30
    last = {"text": "b", "day": None, "n": 1.5, "id": "x", "meta": {"b": [2]}, "late": True}
    source = saved(tmp_path, "a.jsonl", "\n".join(map(json.dumps, [*rows, last])))
    found = pq.read_table(convert(source, tmp_path / "a.parquet")).to_pylist()
    assert found[0] == rows[0] | {"id": "1", "meta": {"a": 1, "b": None}, "late": None}
    assert found[-1] == last | {"meta": {"a": None, "b": [2]}}


def test_hashes_stay_exact_and_keys_that_are_data_make_no_columns(tmp_path):
    for rows in [{"x": 2**64 - 1}, {"x": 1}], [{"x": {f"word{n}": n}} for n in range(1000)]:
        source = saved(
            tmp_path, "a.jsonl", "".join(json.dumps(r | {"text": "a"}) + "\n" for r in rows)
        )
        found = pq.read_table(convert(source, tmp_path / "a.parquet"))["x"].to_pylist()
        assert list(map(json.loads, found)) == [row["x"] for row in rows]


def test_any_column_can_be_written_as_json(tmp_path):
    rows = [
        {"list": [1.0, None], "nested": {"a": ['"\n\x01']}, "flag": True, "n": -(2**63)},
        {"list": None, "nested": None, "flag": None, "n": 2**63 - 1},
    ]
    lines = convert(pa.Table.from_pylist(rows), tmp_path / "a.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == rows


@pytest.mark.parametrize(
    ("unit", "value"), [("us", 253402214400000000), ("ns", 1700000000123456789)]
)
def test_old_parquet_times_come_back_unchanged(tmp_path, unit, value):
    table = pa.table({"t": pa.array([value], pa.timestamp(unit))})
    pq.write_table(
        table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    output = convert(tmp_path / "a.parquet", tmp_path / "b.parquet")
    assert pq.read_table(output, coerce_int96_timestamp_unit=unit).equals(table)


def workbook(path, sheets):
    pytest.importorskip("python_calamine")
    with pytest.importorskip("xlsxwriter").Workbook(
        path, {"default_date_format": "d/m/yy"}
    ) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number + 1, 1, row)
    return path


def test_sheets_as_people_make_them(tmp_path):
    first = [["Stimuli"], [], ["item", "sentence", "n"], [1, "a b", 2], [], [2, 1984, 3]]
    sheets = {"notes": [["Read me"], ["Two lists"]], "A": first, "B": [first[2], [3, "c", 4]]}
    path = workbook(tmp_path / "a.xlsx", sheets)
    assert texts(path) == texts(path, field="sentence") == ["a b", "1984", "c"]
    assert texts(path, sheet="B") == ["c"]
    assert (
        convert(path, tmp_path / "a.csv").read_text().startswith("item,sentence,n,sheet\n1,a b,2,A")
    )
    with pytest.raises(InputError, match="--sheet chooses among 'A', 'C'"):
        texts(workbook(tmp_path / "b.xlsx", {"A": first, "C": [["x", "y"], ["p", 1]]}))


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    pytest.importorskip("python_calamine")
    with pytest.importorskip("xlsxwriter").Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 1, ["word", "a", "b", "c"])
        sheet.write_column(0, 0, ["item", None, None, 2])
        sheet.merge_range(1, 0, 2, 0, 1)
    assert tokens(tmp_path / "a.xlsx", group="item") == [["a", "b"], ["c"]]


def test_in_a_workbook_text_stays_text_and_numbers_numbers(tmp_path):
    calamine = pytest.importorskip("python_calamine")
    pytest.importorskip("xlsxwriter")
    words = ["=1+1", "1984", "<r>x</r>", "http://a.b"]
    lines = [
        f"{word},{n},{rt},00{n}\n"
        for n, (word, rt) in enumerate(zip(words, ["1.5", "2", "NA", "-3"], strict=True))
    ]
    output = convert(
        saved(tmp_path, "a.csv", "".join(["word,n,rt,code\n", *lines])), tmp_path / "a.xlsx"
    )
    rows = (
        calamine.CalamineWorkbook.from_path(output)
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    assert [list(column) for column in zip(*rows[1:], strict=True)] == [
        words, [0, 1, 2, 3], [1.5, 2, "NA", -3], ["000", "001", "002", "003"],
    ]  # fmt: skip
    days = [datetime.datetime(2024, 1, 2), datetime.datetime(2024, 1, 2, 3, 4, 5)]
    output = convert(pa.table({"t": days, "n": [1, 2]}), tmp_path / "b.xlsx")
    assert next(read_rows(output, TableOptions()))().table["t"].to_pylist() == days
