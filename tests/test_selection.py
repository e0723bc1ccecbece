"""Choosing rows by their scores, against sorting them in memory."""

import gzip
import io
import json
import math
import random
import sys
import tempfile
from collections import Counter

import numpy as np
import pytest

import anygram as ag
from anygram.analysis.selection.ranks import Rank, batches_in, cuts_at
from anygram.formats import files


@pytest.fixture(scope="module")
def model(english):
    return ag.KneserNey.train(english[0][:1500], 3)


@pytest.fixture(scope="module")
def texts(english):
    """With many repeats, so that cuts fall among ties."""
    return random.Random(0).choices([*english[1][:40], *english[0][:20], "", None], k=600)


@pytest.fixture
def crawl(texts, tmp_path, monkeypatch):
    """Three files, each of several chunks."""
    monkeypatch.setattr(files, "CHUNK_BYTES", 4096)
    lines = [json.dumps({"id": i, "text": text}) + "\n" for i, text in enumerate(texts)]
    paths = [tmp_path / name for name in ("a.jsonl", "b.jsonl.gz", "c.jsonl")]
    paths[0].write_text("".join(lines[:250]))
    paths[1].write_bytes(gzip.compress("".join(lines[250:500]).encode()))
    paths[2].write_text("".join(lines[500:]))
    return paths


def rows_in(*paths):
    rows = []
    for path in paths:
        with files.open_binary(path) as stream:
            rows += map(json.loads, stream.read().splitlines())
    return rows


def select(model, crawl, **options):
    output = crawl[0].with_name("out.jsonl")
    summary = ag.score_file(model, crawl, output, **options)
    assert summary.rows == summary.kept + summary.malformed + summary.dropped.total() + (
        summary.null * summary.criteria.filters
    )
    return rows_in(output), summary


def ranked(scores, allowed=True):
    order = np.argsort(scores, kind="stable")
    return order[(~np.isnan(scores) & allowed)[order]]


def scored(model, texts):
    """Empty texts have no rank, like null ones."""
    return ag.score_texts(model, [text or None for text in texts])


def ids(rows):
    return [row["id"] for row in rows]


def read_pairs(spool):
    return ((batch[0], batch[1].astype(int)) for batch in batches_in(spool))


@pytest.mark.parametrize("seed", range(4))
def test_cuts_are_those_of_a_sort(seed, tmp_path):
    rng = np.random.default_rng(seed)
    pool = [*rng.normal(size=30) * 10.0 ** rng.integers(-200, 200, 30), 0.0, -0.0, np.inf, -np.inf]
    pool += [1 + step * 2.0**-bit for step in range(4) for bit in (20, 36, 52)]
    data = np.array([rng.choice(pool, 300), rng.integers(1, 9, 300)])
    spools = [tmp_path / str(i) for i in range(3)]
    for spool, part in zip(spools, np.split(data, [0, 120], axis=1), strict=True):
        with open(spool, "wb") as file:
            for batch in np.array_split(part, 3, axis=1):
                np.save(file, batch)
    scores, symbols = data[:, np.argsort(data[0])]
    ranks = [Rank(row / 300) for row in rng.integers(0, 300, 6)] + [Rank(symbols=500)]
    places = [round(rank.share * 300) for rank in ranks[:-1]] + [(symbols.cumsum() <= 500).sum()]
    cuts = cuts_at(ranks, spools, read_pairs)
    assert [cut.score for cut in cuts] == scores[places].tolist()
    room = 500 - symbols[scores < cuts[-1].score].sum()
    tied = data[1] * (data[0] == cuts[-1].score)
    assert cuts[-1].room == (room, room, room - tied[:120].sum())


@pytest.mark.parametrize(("amount", "share"), [(0.3, 0.3), ("12.5%", 0.125), (1, 1), (1e-9, 0)])
def test_a_share_is_kept_exactly_and_in_order(model, texts, crawl, amount, share):
    order = ranked(scored(model, texts)["perplexity"])
    rows, summary = select(model, crawl, keep_best=amount)
    assert ids(rows) == sorted(order[: round(share * len(order))])
    assert summary.dropped["keep_best"] == len(order) - len(rows)
    assert all(row["perplexity"] <= summary.threshold + 1e-5 for row in rows)


@pytest.mark.parametrize(("amount", "budget"), [(1234, 1234), ("2.5k", 2500), ("1B", 10**9)])
def test_a_budget_is_filled_and_never_passed(model, texts, crawl, amount, budget):
    scores = scored(model, texts)
    order = ranked(scores["perplexity"])
    rows, summary = select(model, crawl, keep_best=amount)
    assert ids(rows) == sorted(order[scores["symbols"][order].cumsum() <= budget])
    assert summary.kept_symbols == sum(row["symbols"] for row in rows) <= budget


def test_each_row_dropped_is_counted_once(model, texts, crawl):
    with open(crawl[2], "a") as file:
        file.write('{"text": \n')
    scores, told = scored(model, texts), []
    perplexity, known = scores["perplexity"], scores["oov"] <= 0.25 * scores["symbols"]
    rows, summary = select(
        model, crawl, max_oov="25%", min_perplexity=8, max_perplexity=400, keep_best=0.5,
        on_malformed=told.append,
    )  # fmt: skip
    order = ranked(perplexity, known & (perplexity >= 8) & (perplexity <= 400))
    assert ids(rows) == sorted(order[: round(len(order) / 2)])
    assert summary.dropped == {
        "max_oov": (~known).sum(),
        "min_perplexity": (known & (perplexity < 8)).sum(),
        "max_perplexity": (known & (perplexity > 400)).sum(),
        "keep_best": len(order) - len(rows),
    }
    assert (summary.null, summary.malformed, len(told)) == (
        texts.count(None) + texts.count(""),
        1,
        1,
    )


def test_buckets_by_percentile_and_again_by_the_cutoffs_printed(model, texts, crawl):
    perplexity = scored(model, texts)["perplexity"]
    rising = perplexity[ranked(perplexity)]
    head, tail = (rising[round(share * len(rising))] for share in (0.3, 0.6))
    expected = [
        None if math.isnan(p) else "head" if p < head else "middle" if p < tail else "tail"
        for p in perplexity
    ]
    rows, summary = select(model, crawl, buckets=[30, 60])
    assert [row["bucket"] for row in rows] == expected
    assert summary.buckets == Counter(filter(None, expected))
    printed = [float(cutoff) for cutoff in str(summary).rpartition(" ")[2].split(",")]
    assert select(model, crawl, cutoffs=printed)[0] == rows
    numbered = select(model, crawl, cutoffs=[printed[0]])[0]
    assert [row["bucket"] for row in numbered] == [e and 1 + (e != "head") for e in expected]


@pytest.mark.parametrize("unit", ["word", "char"])
def test_against_ranks_by_the_difference_in_cross_entropy(model, english, texts, crawl, unit):
    general = ag.KneserNey.train(english[0][1500:2500], 2, unit=unit)
    ours, theirs = scored(model, texts), ag.score_texts(general, texts)
    with np.errstate(invalid="ignore"):
        bits = (theirs["log_prob"] - ours["log_prob"]) / ours["symbols"] / math.log(2)
    bits[ours["oov"] > ours["symbols"] / 2] = np.inf
    rows, _ = select(model, crawl, against=general, keep_best=0.2)
    kept = sorted(ranked(bits)[: round(0.2 * len(ranked(bits)))])
    assert ids(rows) == kept
    np.testing.assert_allclose([row["difference"] for row in rows], bits[kept], atol=1e-5)
    assert [row["against_oov"] for row in rows] == theirs["oov"][kept].tolist()
    rows, _ = select(model, crawl, against=general, max_difference=-1)
    assert ids(rows) == np.flatnonzero(bits <= -1).tolist()


def test_noise_is_not_taken_for_the_domain_of_the_smaller_model(english, tmp_path):
    small, large = (ag.KneserNey.train(english[0][:size], 3) for size in (100, 4000))
    noise = "zzkq xqwv qqpf vvzx kkqj wwxz"
    assert small.score(noise) > large.score(noise)
    (tmp_path / "a.txt").write_text("\n".join([noise, *english[0][100:120]]), "utf-8")
    summary = ag.score_file(
        small, tmp_path / "a.txt", tmp_path / "b.txt", against=large, keep_best=0.5, scores=False
    )
    assert noise not in (tmp_path / "b.txt").read_text("utf-8")
    assert f"{summary.foreign} rank last" in str(summary)


def test_standard_input_is_ranked_and_leaves_nothing(model, crawl, run, tmp_path, monkeypatch):
    model.save(tmp_path / "m.anygram")
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    command = ["score", tmp_path / "m.anygram", "--keep-best", "30%", "--format", "jsonl"]
    expected = run(*command, crawl[1])
    assert "--keep-best dropped" in expected[2]
    for data in crawl[1].read_bytes(), b'{"text": "a"}\n{"te\n':
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        status, _, error = found = run(*command, "-")
        assert found == expected or (status == 1 and "standard input, line 2" in error)
        assert not list(scratch.iterdir())
    assert found != expected


def test_plain_lines_come_back_as_they_were(model, english, tmp_path):
    lines, path = english[1][:50], tmp_path / "a.txt"
    path.write_text("\n".join(lines), "utf-8")
    ag.score_file(model, path, tmp_path / "b.txt", keep_best=0.2, scores=False)
    best = sorted(ranked(ag.score_texts(model, lines)["perplexity"])[:10])
    assert (tmp_path / "b.txt").read_text("utf-8").splitlines() == [lines[i] for i in best]


def test_a_file_that_changes_between_the_passes_is_refused(model, crawl):
    with open(crawl[2], "a") as file:
        file.write("{\n")
    with pytest.raises(ag.FileError, match=r"a\.jsonl changed"):
        select(model, crawl, keep_best=0.5, on_malformed=lambda _: crawl[0].write_text("{}\n"))
    assert not crawl[0].with_name("out.jsonl").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep_best": 30}, "as 0.3 or 30%"),
        ({"keep_best": "150%"}, "as 0.3 or 30%"),
        ({"keep_best": 0}, "as 0.3 or 30%"),
        ({"keep_best": "lots"}, "as 0.3 or 30%"),
        ({"max_oov": 5}, "share of a row"),
        ({"buckets": [60, 30]}, "rising"),
        ({"buckets": [340, 520]}, "--cutoffs"),
        ({"buckets": [0.3, 0.6]}, "percentiles"),
        ({"buckets": [30], "cutoffs": [30]}, "either"),
        ({"buckets": [30], "scores": False}, "--no-scores"),
        ({"max_difference": 0}, "--against"),
        ({"keep_bets": 0.3}, "did you mean keep_best"),
    ],
)
def test_bad_options_are_refused(model, crawl, options, message):
    with pytest.raises(ag.OptionError, match=message):
        select(model, crawl, **options)


def test_the_histogram_holds_every_row(model, crawl, run, tmp_path):
    pytest.importorskip("matplotlib")
    _, summary = select(model, crawl, keep_best=0.5, buckets=[30, 60])
    kept, everything = (patch.get_data().values.sum() for patch in summary.plot().axes[0].patches)
    assert (kept, everything) == (summary.kept, summary.rows - summary.null)
    model.save(tmp_path / "m.anygram")
    assert run("score", tmp_path / "m.anygram", crawl[0], "--histogram", tmp_path / "h.svg")[0] == 0
    assert b"<svg" in (tmp_path / "h.svg").read_bytes()


def test_a_cluster_ranks_among_all_the_files(model, english, crawl, tmp_path):
    distributed = pytest.importorskip("distributed")
    from anygram.integrations.dask import score_files

    options = {"keep_best": 2000, "buckets": [30, 60], "max_oov": 0.5}
    options["against"] = ag.KneserNey.train(english[0][1500:2500], 2)
    expected, summary = select(model, crawl, **options)
    with distributed.Client(
        n_workers=1, processes=True, host="127.0.0.1", dashboard_address=None
    ) as client:
        assert score_files(model, crawl, tmp_path / "out", client, **options) == summary
        store = {"target_protocol": "file", "path": str(tmp_path)}
        names = [f"dir://{path.name}" for path in crawl]
        again = score_files(model, names, "dir://far", client, storage_options=store, **options)
    assert again == summary
    assert rows_in(*sorted((tmp_path / "far").iterdir())) == rows_in(
        *sorted(tmp_path.glob("out/*"))
    )
    found = rows_in(*sorted((tmp_path / "out").iterdir()))
    assert found == [{k: v for k, v in row.items() if k != "file"} for row in expected]
