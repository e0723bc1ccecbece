"""Pipes, stray cells and columns that share a score's name."""

import gc
import io
import sys
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import anygram as ag
from anygram.analysis import annotation
from anygram.errors import InputError, InputWarning
from anygram.formats import files


@pytest.fixture(scope="module")
def model(english):
    return ag.KneserNey.train(english[0][:300], order=3)


@pytest.fixture(autouse=True)
def folder(model, english, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("m")
    Path("a.txt").write_text("\n".join(english[1][:40]) + "\n", "utf-8")


def pipe(monkeypatch, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))


def test_folds_writes_the_rows_of_a_pipe_and_leaves_no_copy(run, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    Path("b.txt").write_bytes(b"the name\nis bound\n")
    options = "--model", "kn", "-k", 2, "-o", "-"
    wanted = run("folds", "a.txt", "b.txt", *options)[1].replace("b.txt", "standard input")
    pipe(monkeypatch, b"the name\nis bound\n")
    assert run("folds", "a.txt", "-", *options)[:2] == (0, wanted)
    pipe(monkeypatch, b"a\n\xff\n")
    assert "standard input, line 2" in run("folds", "-", *options)[2]
    gc.collect()
    assert not list(tmp_path.glob("anygram-*"))


def test_orders_writes_rows_before_it_has_read_them_all(model, monkeypatch):
    whole = ag.orders_table(model, Path("a.txt"))
    monkeypatch.setattr(files, "CHUNK_BYTES", 200)
    calls, orders = [], type(model).orders
    monkeypatch.setattr(type(model), "orders", lambda *a, **k: calls.append(1) or orders(*a, **k))
    parts = ag.orders_table(model, Path("a.txt"))
    assert len(calls) > 4
    assert {n: list(c) for n, c in parts.items()} == {n: list(c) for n, c in whole.items()}
    calls.clear()
    monkeypatch.setattr(annotation, "write_rows", lambda _, results, *a, **k: next(results))
    ag.orders_table(model, Path("a.txt"), "out.csv")
    assert len(calls) == 2


@pytest.mark.parametrize("cell", ["XFD1048576", "ZZ1000000"])
def test_a_stray_cell_is_named_before_it_fills_the_memory(model, cell):
    pytest.importorskip("python_calamine")
    with pytest.importorskip("xlsxwriter").Workbook("far.xlsx") as book:
        for name in "stray", "styled":
            sheet = book.add_worksheet(name)
            sheet.write_column("A1", ["text", "the name"])
            sheet.write(cell, "x" if name == "stray" else None, book.add_format({"bold": True}))
    with pytest.raises(InputError, match=f"'stray'.* {cell};"):
        ag.score_table(model, "far.xlsx")
    assert list(ag.score_table(model, "far.xlsx", sheet="styled")["symbols"]) == [3]


@pytest.mark.parametrize("encoding", [b"UTFm8", b"EUC-JP"])
def test_a_workbook_that_names_a_wrong_encoding_is_read_or_refused(model, encoding):
    pytest.importorskip("python_calamine")
    with pytest.importorskip("xlsxwriter").Workbook("good.xlsx") as book:
        book.add_worksheet().write_column("A1", ["text", "the cat"])
    with zipfile.ZipFile("good.xlsx") as good, zipfile.ZipFile("odd.xlsx", "w") as odd:
        for name in good.namelist():
            odd.writestr(name, good.read(name).replace(b"UTF-8", encoding))
    with suppress(InputError):
        assert list(ag.score_table(model, "odd.xlsx")["symbols"]) == [3]


def test_parquet_with_any_number_of_its_footer_negated_is_read_or_refused():
    pq.write_table(pa.table({"text": ["the cat"] * 3}), "good.parquet", store_schema=False)
    good, refused = Path("good.parquet").read_bytes(), 0
    for place in range(len(good) - 8 - int.from_bytes(good[-8:-4], "little"), len(good) - 8):
        damaged = bytearray(good)
        damaged[place] ^= 1  # Thrift keeps a number's sign in its lowest bit
        Path("odd.parquet").write_bytes(damaged)
        try:
            assert ag.read("odd.parquet", field="text").symbols == 9
        except InputError:
            refused += 1
    assert refused


def test_a_parquet_column_that_only_shares_a_name_is_kept(model, run):
    pd = pytest.importorskip("pandas")
    pd.DataFrame({"text": ["the name"], "perplexity": pd.array([3], "Int64")}).to_parquet("a.pq")
    with pytest.warns(InputWarning, match="keeps its own 'perplexity'"):
        ag.score_file(model, "a.pq", "b.pq", max_perplexity=1e9)
    found = pd.read_parquet("b.pq")
    assert (found["perplexity"][0], found["perplexity"].dtype) == (3, "Int64")
    assert found["lm_perplexity"][0] == pytest.approx(model.perplexity(["the name"]))
    pq.write_table(pa.table({"text": ["the name"], "perplexity": [3.5]}), "scored.pq")
    assert "--prefix" in run("score", "m", "scored.pq", "-o", "c.pq")[2]


@pytest.mark.parametrize("call", ["perplexity", "score", "evaluate"])
def test_a_warning_points_at_the_caller(model, call):
    with pytest.warns(InputWarning, match="tuple") as caught:
        getattr(model, call)(["the", "name", "is"])
    assert {warning.filename for warning in caught} == {__file__}


def test_a_heading_in_capitals_is_the_text(run):
    Path("caps.csv").write_bytes(b"NOTE,TEXT\nof a,the name is\n")
    assert ag.score_table("m", "caps.csv")["symbols"] == [4]


def test_parquet_on_standard_input_is_recognised(run, monkeypatch):
    pq.write_table(pa.table({"body": ["the name"]}), "a.pq")
    pipe(monkeypatch, Path("a.pq").read_bytes())
    assert run("eval", "m", "-", "--field", "body") == run("eval", "m", "a.pq")


def test_a_compressed_workbook_is_refused(run):
    assert "end the name in .xlsx" in run("score", "m", "a.txt", "-o", "out.xlsx.gz")[2]


def test_an_exported_model_knows_its_tokens_with_spaces():
    cases = [("log in", "pay now", "log out"), ("log in", "é à", "quit")]
    model = ag.KneserNey.train(cases, order=2)
    model.save("log.arpa")
    exported = ag.load("log.arpa")
    assert exported.score(cases) == pytest.approx(model.score(cases), abs=1e-4)
    assert exported.score(cases[0]) == pytest.approx(model.score(cases[0]), abs=1e-4)
    lines = [";".join(case) for case in cases]
    assert exported.perplexity(lines, separator=";") == pytest.approx(model.perplexity(cases), 1e-4)


@pytest.mark.parametrize("options", [{}, {"min_count": 2}, {"unit": "char"}], ids=str)
def test_a_model_with_no_text_still_tells_its_training_text(english, options, monkeypatch, run):
    monkeypatch.setattr(files, "CHUNK_BYTES", 2000)
    lines = english[0][:300]
    ag.KneserNey.train(lines, order=2, **options).save("own.anygram")
    Path("own.txt").write_text("\n\n".join(lines[::-1]), "utf-8")
    with pytest.warns(InputWarning, match="training text"):
        ag.surprisal_table("own.anygram", Path("own.txt"), window=50)
    assert run("surprisal", "own.anygram", "a.txt", "--window", 50)[2] == ""


def test_orders_of_a_model_that_has_no_order():
    model = ag.Aggregate.train("a.txt", classes=2, iterations=2)
    found = ag.orders_table(model, ["the name is"])
    assert list(found["expected"]) == list(model.orders(["the name is"]).expected)


def test_a_file_of_single_words_draws_no_warning(run):
    Path("words.txt").write_text("the\nname\nof\n")
    status, output, messages = run("predict", "m", "words.txt")
    assert (status, len(output.splitlines()), messages) == (0, 4, "")
