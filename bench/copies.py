"""What copied text costs the default model, and what looking for it costs.

`copies` and `repeats` train on the corpus's first lines and made-up logs; `reads` classifies DNA.
"""

import gzip
import sysconfig
import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measure import best, compare, heading, row
from workbench import Bench

import anygram as ag
from anygram.training.copies import without_copies

Lines = list[str]
GENOMES = Path("/usr/share/doc/ragout/examples")  # Debian's ragout-examples
COMPLEMENT = str.maketrans("ACGT", "TGCA")
LINES = {"word": 5000, "char": 1500}


def shuffled(parts: list[Lines]) -> Lines:
    order = np.random.default_rng(0).permutation(len(parts))
    return [line for i in order for line in parts[i]]


def copied(lines: Lines) -> Iterator[tuple[str, Lines]]:
    """The lines, with copies of many kinds."""
    rng = np.random.default_rng(1)

    def documents(size: int) -> list[Lines]:
        return [lines[i : i + size] for i in range(0, len(lines), size)]

    def edited(document: Lines, share: float = 0.02) -> Lines:
        return [" ".join(w for w in line.split() if rng.random() > share) for line in document]

    each = documents(20)
    for percent in 2, 10, 40, 100:
        yield f"{percent}% of documents twice", shuffled(each + each[: len(each) * percent // 100])
    yield "each ten times", shuffled(each * 10)
    yield "one 300 times", shuffled(each + each[:1] * 300)
    yield (
        "a power law",
        shuffled([d for i, d in enumerate(each) for _ in range(1 + 100 // (i + 1))]),
    )
    yield "the whole twice", lines[:-400] + lines
    yield "near copies", shuffled(each + [edited(d) for d in each])
    yield "five near copies", shuffled(each + [edited(d) for d in each * 5])
    yield "5% of words dropped", shuffled(each + [edited(d, 0.05) for d in each])
    yield "copies on one line", [*shuffled(each), " ".join(shuffled(each[::-1]))]
    yield "wrapped anew", shuffled(each + [textwrap.wrap(" ".join(d)) for d in each])
    yield "five lines twice", shuffled(documents(5) * 2)
    yield "single lines twice", shuffled(documents(1) * 2)
    yield "30% of single lines twice", shuffled(documents(1) + documents(1)[: len(lines) * 3 // 10])


def real(words: Lines) -> Iterator[tuple[str, Lines]]:
    """Texts whose repeats go on in their last tenth."""
    rng = np.random.default_rng(2)

    def phrases(count: int, least: int, most: int) -> Lines:
        return [" ".join(rng.choice(words, rng.integers(least, most))) for _ in range(count)]

    def zipf(choices: list, count: int) -> list:
        weights = 1 / np.arange(1, len(choices) + 1)
        return [choices[i] for i in rng.choice(len(choices), count, p=weights / weights.sum())]

    yield "commands", zipf(phrases(3000, 2, 16), 6000)
    yield "long commands", zipf(phrases(500, 20, 70), 1500)
    yield "a log of 50 messages", list(rng.choice(phrases(50, 8, 25), 4000))
    messages = [[line] for line in phrases(60, 5, 15)]
    messages[3::6] = [phrases(15, 4, 9) for _ in messages[3::6]]
    events = zipf(messages, 3000)
    yield "stack traces", [line for event in events for line in event]
    yield "stack traces, with times", [
        line for i, (first, *rest) in enumerate(events)
        for line in (f"{i // 60} {i % 60} id {rng.integers(999)} {first}", *rest)
    ]  # fmt: skip
    for pattern, step in ("encodings/*.py", 3), ("*.py", 4):
        files = sorted(Path(sysconfig.get_path("stdlib")).glob(pattern))[::step]
        yield pattern, shuffled([f.read_text("utf-8").splitlines()[:150] for f in files])


def cost(bench: Bench) -> None:
    heading("Looking for copies", "corpus", "looking", "training", "share", "found")
    folder, corpus, training = bench.folder, bench.corpus, bench.training("default").seconds
    found = f"{without_copies(corpus).copied / corpus.symbols:.1%}"
    compare(folder.name, best(lambda: without_copies(corpus)), training, note=found)


def held_out(folder: Path) -> Lines:
    path = next(p for name in ("valid.txt", "test.txt") if (p := folder / name).exists())
    return path.read_text("utf-8").splitlines()[:2000]


def default(lines: Lines, test: Lines, unit: str) -> tuple[float, str]:
    """The default model's perplexity, and the share of its corpus that was copies."""
    corpus = ag.read(lines, unit=unit)
    cleaned = without_copies(corpus)
    model = ag.train(cleaned.corpus, progress=False)
    return model.perplexity(test), f"{cleaned.copied / corpus.symbols:.1%}"


def copies(bench: Bench) -> None:
    folder = bench.folder
    heading("Copies", "unit", "corpus", "found", "perplexity", "against the clean text")
    test = held_out(folder)
    for unit, count in LINES.items():
        lines = (folder / "train.txt").read_text("utf-8").splitlines()[:count]
        clean, found = default(lines, test, unit)
        row(unit, "clean", found, f"{clean:.4g}", "")
        for name, text in copied(lines):
            perplexity, found = default(text, test, unit)
            row(unit, name, found, f"{perplexity:.4g}", f"{perplexity / clean - 1:+.1%}")


def repeats(bench: Bench) -> None:
    folder = bench.folder
    heading("Real repeats", "unit", "corpus", "found", "default", "Kneser-Ney 5")
    for name, lines in real(sorted(set(" ".join(held_out(folder)).split()))):
        train, test = lines[: len(lines) * 9 // 10], lines[len(lines) * 9 // 10 :]
        for unit in LINES:
            perplexity, found = default(train, test, unit)
            other = ag.KneserNey.train(train, unit=unit, progress=False).perplexity(test)
            row(unit, name, found, f"{perplexity:.4g}", f"{other:.4g}")


def reads(_: Bench) -> None:
    """600 kb of each species, the first in 200 contigs, and reads of 100 bases from the rest."""
    heading("Reads of four species", "model", "labelled rightly")
    rng, training, texts, labels = np.random.default_rng(0), {}, [], []
    for species in sorted(GENOMES.glob("*/references")):
        lines = gzip.decompress(min(species.iterdir()).read_bytes()).decode().upper().split("\n")
        genome, name = "".join(line for line in lines if line[:1] != ">"), species.parent.name
        step = 600_000 if training else 3000
        training[name] = [genome[i : i + step] for i in range(0, 600_000, step)]
        found = [genome[i : i + 100] for i in rng.integers(600_000, len(genome) - 100, 2000)]
        texts += found[:1000] + [read.translate(COMPLEMENT)[::-1] for read in found[1000:]]
        labels += [name] * 2000
    if training:
        row("default", f"{ag.Classifier(unit='dna').fit(training).score(texts, labels):.1%}")
