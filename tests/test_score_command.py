import csv
import gzip
import io
import json
import math
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from xopen import xopen

import anygram as ag

LINES = ["the value is returned", "", "zzz the name", "returned is value the"]
HEADER = ["log_prob", "symbols", "oov", "perplexity"]


@pytest.fixture(scope="module")
def saved(english, tmp_path_factory):
    path = tmp_path_factory.mktemp("score") / "help.anygram"
    ag.KneserNey.train(english[0][:1500], order=4).save(path)
    return path


@pytest.fixture
def text(tmp_path):
    return write(tmp_path / "text.txt", LINES)


@pytest.fixture
def genome(tmp_path):
    pytest.importorskip("dnaio")
    path = tmp_path / "dna.anygram"
    ag.KneserNey.train(["ACGTTGCAAC" * 5], unit="dna", order=3).save(path)
    return path


def write(path, lines):
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
    return path


def table(content, delimiter="\t"):
    return list(csv.DictReader(io.StringIO(content), delimiter=delimiter))


def test_each_line_has_a_row_of_the_models_scores(run, saved, text):
    status, out, err = run("score", saved, text)
    assert (status, err) == (0, "")
    model = ag.load(saved)
    for line, row in zip(LINES, table(out), strict=True):
        log_prob, symbols = model.score(line), len(line.split()) + 1
        expected = [log_prob, symbols, line.count("zzz"), math.exp(-log_prob / symbols)]
        assert list(row) == HEADER
        assert [float(cell) for cell in row.values()] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("options", "ranks"),
    [({"max": 1}, [0, 1]), ({"min": 2}, [3]), ({"min": 0, "max": 2}, [1, 2])],
)
def test_thresholds_keep_the_rows_between_them_in_order(run, saved, text, options, ranks):
    perplexities = ag.score_texts(saved, LINES)["perplexity"]
    order = perplexities.argsort()
    flags = [
        f"--{side}-perplexity={perplexities[order[rank : rank + 2]].mean()}"
        for side, rank in options.items()
    ]
    kept = [LINES[row] for row in sorted(order[ranks])]
    status, out, err = run("score", saved, text, *flags)
    assert (status, err.splitlines()[0]) == (0, f"anygram: kept {len(kept)} of 4 rows")
    assert [row["text"] for row in table(out)] == kept
    assert run("score", saved, text, *flags, "--no-scores")[1].splitlines() == kept


def test_a_null_text_passes_no_threshold(run, saved, tmp_path):
    rows = write(tmp_path / "rows.jsonl", ['{"text": null}', '{"text": "the"}'])
    _, out, err = run("score", saved, rows, "--min-perplexity", 0, "--no-scores")
    assert out == '{"text": "the"}\n'
    assert "kept 1 of 2 rows; 1 had null text" in err


@pytest.mark.parametrize(("name", "delimiter"), [("out.tsv", "\t"), ("out.csv", ",")])
def test_text_survives_quoting_and_no_formula_does(run, saved, tmp_path, name, delimiter):
    plain = ["a\tb", "a,b", '"quoted" word', 'a ""', "naïve 日本", "a=b", "+7", "-5", "-1.5e3", "-"]
    formulas = ["=1+1", "+1+1", "-5, then", "@sum", '  ="a"', "\tx"]
    source = write(tmp_path / "text.txt", plain + formulas)
    assert run("score", saved, source, "--with-text", "-o", tmp_path / name)[0] == 0
    rows = table((tmp_path / name).read_text(encoding="utf-8"), delimiter)
    assert [row["text"] for row in rows] == plain + [f"'{line}" for line in formulas]
    assert all(list(row) == [*HEADER, "text"] for row in rows)


@pytest.mark.parametrize(
    ("suffix", "magic"),
    [("gz", b"\x1f\x8b"), ("bz2", b"BZh"), ("xz", b"\xfd7zXZ"), ("zst", b"\x28\xb5\x2f\xfd")],
)
def test_output_is_compressed_by_its_name(run, saved, text, tmp_path, suffix, magic):
    packed = tmp_path / f"scores.csv.{suffix}"
    assert run("score", saved, text, "-o", packed)[0] == 0
    assert packed.read_bytes().startswith(magic)
    with xopen(packed, threads=0) as file:
        assert file.read() == run("score", saved, text)[1].replace("\t", ",")


def test_compressed_json_lines_come_from_standard_input(saved):
    command = [sys.executable, "-m", "anygram", "score", saved, "-", "--field", "meta.body"]
    rows = gzip.compress(b'{"meta": {"body": "the name"}}\n')
    done = subprocess.run(command, input=rows, capture_output=True, check=True)
    assert json.loads(done.stdout)["log_prob"] == pytest.approx(ag.load(saved).score("the name"))


def test_a_fasta_record_is_one_row(run, genome, tmp_path):
    reads = write(tmp_path / "reads.fa", [">wrapped", "ACGT", "tgca", ">gap", "ACNNGT"])
    rows = table(run("score", genome, reads)[1])
    assert [row["symbols"] for row in rows] == ["9", "5"]
    expected = [ag.load(genome).score(read) for read in ("ACGTTGCA", "ACNNGT")]
    assert [float(row["log_prob"]) for row in rows] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["kept.fa.gz", "kept.mid"])
@pytest.mark.parametrize("flags", [[], ["--no-scores"]])
def test_rows_are_not_passed_off_as_records(run, genome, tmp_path, name, flags):
    reads = write(tmp_path / "reads.txt", ["ACGT"])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, _, err = run(
        "score", genome, reads, "--max-perplexity", 99, *flags, "-o", tmp_path / name
    )
    assert status != 0
    assert "scores.tsv" in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_malformed_row_is_named_by_its_line_in_its_file(run, saved, tmp_path):
    good = json.dumps({"text": "the", "padding": "x" * 2000})
    first = write(tmp_path / "first.jsonl", [good] * 3)
    second = write(tmp_path / "second.jsonl", [*[good] * 3000, "", '{"text": ', good])
    output = tmp_path / "out.jsonl"
    status, _, err = run("score", saved, first, second, "-o", output)
    assert status != 0
    assert "second.jsonl, line 3002:" in err
    assert not output.exists()

    status, _, err = run("score", saved, first, second, "-o", output, "--skip-malformed")
    assert status == 0
    assert "second.jsonl, line 3002:" in err
    assert "kept 3,004 of 3,005 rows; 1 malformed" in err
    assert output.read_bytes().count(b'"log_prob"') == 3004


def mapped_kilobytes(process, path):
    """The sums of the sizes that Linux gives for a process's mappings of a file."""
    sizes, inside = dict.fromkeys(["Rss:", "Pss:", "Anonymous:"], 0), False
    for line in Path(f"/proc/{process.pid}/smaps").read_text().splitlines():
        key, value, *_ = [*line.split(), ""]
        if not key.endswith(":"):
            inside = line.endswith(str(path))
        elif inside and key in sizes:
            sizes[key] += int(value)
    return sizes.values()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_two_processes_share_the_pages_of_one_file(english, saved, tmp_path):
    path = tmp_path.resolve() / "shared.anygram"  # which this process never maps
    path.write_bytes(saved.read_bytes())
    script = (
        "import sys, anygram.formats.mapped; anygram.formats.mapped.SMALL = 0;"
        "model = anygram.load(sys.argv[1]);"
        "print(model.perplexity(sys.argv[2]), flush=True); sys.stdin.read()"
    )
    command = [sys.executable, "-c", script, path, write(tmp_path / "a.txt", english[0][:1500])]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with ExitStack() as stack:
        processes = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(2)]
        assert all(float(process.stdout.readline()) > 1 for process in processes)
        for process in processes:
            resident, proportional, copied = mapped_kilobytes(process, path)
            assert resident > path.stat().st_size / 1024 / 2
            assert proportional < 0.6 * resident  # a page that two hold counts half for each
            assert copied == 0
