import textwrap
from collections import Counter

import numpy as np
import pytest
from reference.repeats import repeated

import anygram as ag
from anygram.symbols import BREAK
from anygram.training import copies, repeats
from anygram.training.copies import copy_links, without_copies
from anygram.training.trees.holdout import Split

LETTERS = np.random.default_rng(0).integers(ord("a"), ord("z"), (3000, 5), np.uint8)
WORDS = LETTERS.view("S5").ravel().astype(str)


def sentences(count, seed=0, least=8, most=30):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(least, most, count)
    return [" ".join(WORDS[(3000 * rng.random(n) ** 3).astype(int)]) for n in lengths]


def documents(lines, size=20):
    return [lines[i : i + size] for i in range(0, len(lines), size)]


def shuffled(parts):
    return [line for i in np.random.default_rng(0).permutation(len(parts)) for line in parts[i]]


def lines_of(corpus):
    return corpus.tokenizer.decode(corpus.ids).split("\n")


LINES = sentences(1000)
EACH = documents(LINES)


@pytest.mark.parametrize("unit", ["word", "char"])
@pytest.mark.parametrize("extra", [EACH[:2], EACH[:20], EACH, EACH * 9, [LINES] * 3])
def test_each_line_is_left_once(unit, extra):
    corpus = ag.read(shuffled(EACH + extra), unit=unit)
    cleaned, copied = without_copies(corpus)
    assert sorted(lines_of(cleaned)) == sorted(LINES)
    assert copied == corpus.symbols - ag.read(LINES, unit=unit).symbols


@pytest.mark.parametrize("unit", ["word", "char"])
def test_copies_that_are_edited_or_wrapped_anew_or_of_single_lines_go(unit):
    rng = np.random.default_rng(1)
    dropped = [" ".join(w for w in line.split() if rng.random() > 0.02) for line in LINES]
    changed = [" ".join(w if rng.random() > 0.02 else "x" for w in s.split()) for s in LINES]
    clean = ag.read(LINES, unit=unit).symbols
    wrapped = [textwrap.wrap(" ".join(document), 50) for document in EACH]
    near = documents(dropped) + documents(changed)
    for parts in EACH + near, [LINES + shuffled(wrapped)], documents(LINES, 1) * 2:
        left = without_copies(ag.read(shuffled(parts), unit=unit)).corpus.symbols
        assert left == pytest.approx(clean, rel=0.06)


@pytest.mark.parametrize("seed", range(8))
def test_within_one_line_exactly_what_is_repeated_gives_way_to_a_break(seed, monkeypatch):
    monkeypatch.setattr(copies, "BLOCK", 777)
    monkeypatch.setattr(repeats, "BLOCK", 1000)
    rng = np.random.default_rng(seed)
    text = rng.integers(0, 5000, 12_000)
    for place in 4000, 7000, 10_000:
        source, length = rng.integers(0, 3000), rng.integers(400, 900)
        text[place : place + length] = text[source : source + length]
    corpus = ag.read([text], min_count=1)
    cleaned = without_copies(corpus, threads=1 + seed % 3).corpus
    assert cleaned.breaks == 3
    kept = corpus.ids[~repeated(corpus.ids, 100)]
    np.testing.assert_array_equal(cleaned.ids[cleaned.ids != BREAK], kept)


def test_rows_and_unknown_symbols_keep_their_places():
    texts = ["\n".join(part) for part in (LINES[:500], LINES[:300], LINES[200:])]
    tokenizer = ag.read(LINES, min_count=3).tokenizer
    cleaned = without_copies(tokenizer.corpus(texts)).corpus
    wanted = tokenizer.corpus(["\n".join(LINES[:500]), "\n".join(LINES[500:])])
    for name in "ids", "offsets", "rows", "oov":
        np.testing.assert_array_equal(getattr(cleaned, name), getattr(wanted, name))


def test_a_mapped_corpus_stays_mapped(tmp_path):
    mapped = ag.read(LINES * 2, scratch=tmp_path)
    cleaned = without_copies(mapped, scratch=tmp_path).corpus
    assert isinstance(cleaned.ids, np.memmap)
    assert lines_of(cleaned) == LINES


def real_repeats():
    rng = np.random.default_rng(2)

    def zipf(choices, count):
        weights = 1 / np.arange(1, len(choices) + 1)
        return [choices[i] for i in rng.choice(len(choices), count, p=weights / weights.sum())]

    messages = documents(sentences(60, 3, 5, 15), 1)
    messages[3::6] = documents(sentences(150, 4, 4, 9), 15)
    return {
        "commands": zipf(sentences(2000, 1, 2, 16), 4000),
        "messages": list(rng.choice(sentences(50, 2), 3000)),
        "traces": [f"{i} {line}" if j == 0 else line for i, event in enumerate(zipf(messages, 3000))
                   for j, line in enumerate(event)],
        "periodic": ["a b c " * 20_000],
        "constant": ["a"] * 20_000,
        "tiny": ["a"],
    }  # fmt: skip


@pytest.mark.parametrize("name", real_repeats())
def test_real_repeats_stay_unless_the_whole_is_given_twice(name):
    lines = real_repeats()[name]
    corpus = ag.read(lines)
    assert without_copies(corpus) == (corpus, 0)
    assert len(copy_links(corpus)[0]) <= 0.01 * len(corpus)
    if len(set(lines)) > 1:
        assert len(without_copies(ag.read(lines * 2)).corpus) == pytest.approx(len(lines), rel=0.02)


def test_the_boilerplate_of_prose_is_thinned():
    licensed = [line for page in documents(LINES[10:], 10) for line in LINES[:10] + page]
    left = Counter(lines_of(without_copies(ag.read(licensed)).corpus))
    assert left[LINES[5]] == pytest.approx(1 + 99**0.5, abs=2)
    assert left[LINES[30]] == 1


def test_only_a_whole_genome_is_a_copy():
    genome = np.random.default_rng(0).choice(list("ACGT"), 30_000)
    strain = genome.copy()
    strain[::3000] = "A"
    hybrid = np.append(genome[:9000], genome[::-1])
    texts = ["".join(letters) for letters in (genome, strain, hybrid, genome)]
    assert lines_of(without_copies(ag.read(texts, unit="dna")).corpus) == texts[:3]


def test_a_copy_is_linked_to_its_original_line_by_line():
    lines = shuffled(EACH + EACH[:10])
    later, earlier = copy_links(ag.read(lines))
    assert len(later) == 200
    assert [lines[i] for i in later] == [lines[i] for i in earlier]


def test_tuning_skips_text_that_the_corpus_has():
    corpus, fresh = ag.read(LINES), sentences(100, 9)
    read = corpus.tokenizer.corpus
    split = Split.given(corpus, read(LINES[100:200] + fresh))
    np.testing.assert_array_equal(split.held_out()[1:], read(fresh).ids)
    np.testing.assert_array_equal(split.ids[: len(corpus.ids)], corpus.ids)
    assert Split.given(corpus, read(LINES[:200])).ids is corpus.ids


def test_identical_proteins_stay_only_among_relatives():
    rng, letters = np.random.default_rng(0), list("ACDEFGHIKLMNPQRSTVWY")
    strangers = rng.choice(letters, (30, 600))
    family = np.where(rng.random(strangers.shape) < 0.05, strangers, strangers[0])
    for records, left in (strangers, 30), (family, 60):
        corpus = ag.read(["".join(record) for record in records] * 2, unit="protein")
        assert len(without_copies(corpus).corpus) == left
        assert len(copy_links(corpus)[0]) >= 30


@pytest.mark.parametrize("unit", ["word", "char"])
def test_a_line_that_recurs_in_prose_is_thinned(unit):
    counts = [1 + 100 // rank for rank in range(1, len(LINES) + 1)]
    lines = shuffled(documents(list(np.repeat(LINES, counts)), 1))
    left = Counter(lines_of(without_copies(ag.read(lines, unit=unit)).corpus))
    assert len(set(LINES) - set(left)) <= 2  # one between two copies may pass for an edit
    assert 4 <= left[LINES[0]] <= 25


def test_templates_that_are_filled_in_anew_stay():
    rng = np.random.default_rng(3)
    templates, stock = documents(sentences(600, 5), 10), sentences(30, 6, 7, 9)
    weights = 1 / np.arange(1, len(templates) + 1)
    pages = []
    for number, chosen in enumerate(rng.choice(len(templates), 200, p=weights / weights.sum())):
        head, *rest = documents(templates[chosen], 5)
        pages.append([*head, f"by {number}", *rest[0]])
        pages[-1] += [f"{rng.choice(stock)} {line}" for line in sentences(3, 9 + number, 4, 8)]
    assert without_copies(ag.read(shuffled(pages))).copied == 0
