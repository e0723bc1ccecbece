"""The paths that have no peer: their rates, their use of a second thread, and their growth."""

import sys
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from against_peers import Bench
from measure import anygram, best, heading, process, row

import anygram as ag
from anygram.corpus.pairs import bigram_counts
from anygram.training.classes.em import fit_factors

# Each feature as a command and as a call. TEXT is the input, MODEL was trained on it.
FEATURES = {
    "train": ("train TEXT -o MODEL --unit UNIT", "ag.train(TEXT, unit=UNIT)"),
    "train kn": ("train TEXT -o OUT --unit UNIT --model kn", "ag.KneserNey.train(TEXT, unit=UNIT)"),
    "train aggregate": (
        "train TEXT -o OUT --unit UNIT --model aggregate",
        "ag.Aggregate.train(TEXT, unit=UNIT)",
    ),
    "eval": ("eval MODEL TEXT", "ag.load(MODEL).evaluate(TEXT)"),
    "eval, adapting": (
        "eval MODEL TEXT --adapt document",
        "ag.load(MODEL).evaluate(TEXT, adapt='document')",
    ),
    "score": ("score MODEL TEXT", "ag.load(MODEL).score(TEXT)"),
    "surprisal": ("surprisal MODEL TEXT", "ag.load(MODEL).surprisal(TEXT)"),
    "phrases": ("phrases MODEL", "ag.load(MODEL).phrases()"),
    "generate": ("generate MODEL --count 1000", "ag.load(MODEL).generate(count=1000)"),
    "export": ("export MODEL OUT.arpa", "ag.load(MODEL).save(OUT + '.arpa')"),
    "prune": ("prune MODEL -o OUT --threshold 1e-7", "ag.prune(ag.load(MODEL), 1e-7)"),
}
CALL = """
import anygram as ag, pathlib, sys
TEXT, MODEL, OUT, UNIT = pathlib.Path(sys.argv[1]), *sys.argv[2:]
"""


def rates(bench: Bench) -> None:
    heading("Paths with no peer", "path", "figure", "note")
    corpus = ag.read(bench.train)
    for name, train in ("HPYLM 5", ag.HPYLM.train), ("VPYLM", ag.VPYLM.train):
        one, two = (_sweep_seconds(train, corpus, threads) for threads in (1, 2))
        rate = corpus.symbols / one / 1e6
        row(
            f"a sweep, {name}", f"{rate:.1f} M tokens/s a core", f"{one / two:.2f} x on two threads"
        )
    counts = bigram_counts(corpus.ids, len(corpus.vocabulary))
    one, two = (
        best(lambda t=t: fit_factors(counts, 32, 41, threads=t), 2)
        - best(lambda t=t: fit_factors(counts, 32, 1, threads=t), 2)
        for t in (1, 2)
    )
    row("EM, 32 classes", f"{one / 40 * 1e3:.1f} ms a core", f"{one / two:.2f} x on two threads")

    lines = bench.test.read_text("utf-8").splitlines()
    prompts = [" ".join(line.split()[: 1 + i % 8]) for i, line in enumerate(lines[:2000])]
    for name in "kn", "vpylm", "recommended":
        model = ag.load(bench.model(name))
        seconds = best(lambda m=model: [m.predict(prompt) for prompt in prompts], 2)
        row(f"predict, top 10, {name}", f"{1e6 * seconds / len(prompts):.0f} us", "")
    for name in "vpylm", "recommended":
        model = ag.load(bench.model(name))
        rate = model.evaluate(lines).symbols / best(lambda m=model: m.surprisal(lines), 1)
        row(f"surprisal with entropy, {name}", f"{rate:,.0f} words/s", "first call")
        row(f"top 1,000 phrases, {name}", f"{best(lambda m=model: m.phrases(1000), 1):.2f} s", "")

    page = bench.work / "page.txt"
    page.write_text(" \n".join(lines)[:3000], "utf-8")
    run = min(anygram("train", page, "-o", bench.work / "page") for _ in range(5))
    row("anygram train on a page", f"{run.seconds:.2f} s", f"{run.megabytes:.0f} MB")
    with_it, without = (
        min(process(sys.executable, "-c", f"import {names}").seconds for _ in range(7))
        for names in ("numpy, anygram; anygram.load", "numpy")
    )
    row("import anygram and reach load, beyond NumPy", f"{1e3 * (with_it - without):.0f} ms", "")
    free, held = bench.fit("hpylm"), bench.fit("hpylm", "--memory", "400M")
    note = f"{held.megabytes:.0f} MB; with no cap {free.seconds:.1f} s, {free.megabytes:.0f} MB"
    row("HPYLM 5 under --memory 400M", f"{held.seconds:.1f} s", note)


def growth(bench: Bench, symbols: int = 1_000_000) -> None:
    columns = "input", "feature", "command", "call", "memory", "x 10: time", "x 10: memory"
    heading(f"Whole processes on {symbols:,} symbols, and beside a tenth of them", *columns)
    inputs = zip(_inputs(bench.train, symbols // 10), _inputs(bench.train, symbols), strict=True)
    for (name, unit, small), (_, _, large) in inputs:
        for feature, (command, call) in FEATURES.items():
            runs = []
            for size, text in ("small", small), ("large", large):
                names = {key: str(bench.work / f"{size}.{key}") for key in ("TEXT", "MODEL", "OUT")}
                names |= {"UNIT": unit, "OUT.arpa": names["OUT"] + ".arpa"}
                Path(names["TEXT"]).write_text(text, "utf-8")
                runs.append(anygram(*(names.get(word, word) for word in command.split())))
            api = process(sys.executable, "-c", CALL + call, *islice(names.values(), 4))
            (few, little), (seconds, megabytes) = runs
            figures = f"{seconds:.2f} s", f"{api.seconds:.2f} s", f"{megabytes:.0f} MB"
            row(name, feature, *figures, f"{seconds / few:.1f}", f"{megabytes / little:.1f}")


def _sweep_seconds(train, corpus: ag.Corpus, threads: int) -> float:
    """The median, which includes merging, drawing hyperparameters and the callback's census."""
    times: list[float] = []
    train(corpus, sweeps=8, threads=threads, callback=lambda _: times.append(time.perf_counter()))
    return float(np.median(np.diff(times)))


def _inputs(train: Path, count: int) -> Iterator[tuple[str, str, str]]:
    """Text of several shapes, each of about `count` symbols: its name, its unit, and itself."""
    with open(train, encoding="utf-8") as file:
        text = file.read(8 * count)
    words, random = text.split()[:count], np.random.default_rng(0)
    yield "words", "word", text[: len(" ".join(words))]
    yield "one long line", "word", " ".join(words)
    yield "a word a line", "word", "\n".join(words)
    yield "characters", "char", text[:count]
    yield "random DNA", "dna", ">one\n" + "".join(random.choice(list("ACGT"), count))
    ids = random.zipf(1.2, (count // 100, 100)) % 50_000
    yield "Zipfian ids", "id", "\n".join(" ".join(map(str, line)) for line in ids.tolist())
    yield "one line repeated", "word", (" ".join(words[:10]) + "\n") * (count // 10)
    yield "one symbol repeated", "char", "a" * count
