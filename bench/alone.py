"""The paths that have no peer. Aims are for a machine on which KenLM trains on en10m in 30 s."""

import filecmp
import sys
import time

import numpy as np
from measure import anygram, best, heading, megabytes, process, row
from workbench import Bench

import anygram as ag

COLUMNS = "path", "figure", "note"


def converting(bench: Bench) -> None:
    heading("Exporting, pruning and mixing", *COLUMNS)
    run = anygram("export", bench.path("default"), arpa := bench.folder / "default.arpa")
    note = f"aim 12 s; {run.megabytes:.0f} MB of memory; a file of {megabytes(arpa):.0f} MB"
    row("the default as ARPA", f"{run.seconds:.1f} s", note)
    kn, small = bench.model("kn"), ag.KneserNey.train(bench.test, order=3, progress=False)
    seconds = best(lambda: ag.prune(kn, size=2_000_000), 1)
    row("pruning Kneser-Ney 5 to 2 M n-grams", f"{seconds:.1f} s", "aim 5 s")
    row("mixing it with a small model", f"{best(lambda: ag.mix([kn, small]), 1):.1f} s", "aim 5 s")


def sweeps(bench: Bench) -> None:
    heading("A sweep on one core", *COLUMNS)
    for name, train, aim in ("HPYLM 5", ag.HPYLM.train, 12), ("VPYLM", ag.VPYLM.train, 8):
        rate = bench.corpus.symbols / _sweep_seconds(train, bench.corpus) / 1e6
        row(name, f"{rate:.1f} M tokens/s", f"aim {aim}")


def other_symbols(bench: Bench) -> None:
    heading("Training the default on other symbols", *COLUMNS)
    path = bench.work / "symbols.anygram"
    for text, unit, aim in (bench.genome, "dna", "5 s, 10 MB"), (bench.lesser.train, "char", "8 s"):
        if text is not None:
            run = anygram("train", text, "--unit", unit, "-o", path)
            row(unit, f"{run.seconds:.1f} s, {megabytes(path):.1f} MB", f"aim {aim}")


def memory(bench: Bench) -> None:
    heading("Under --memory 400M", "path", "peak", "with no cap", "the same file")
    for name, end in ("kn", "arpa"), ("hpylm", "anygram"):
        paths = [bench.folder / f"{cap}.{end}" for cap in ("400M", "64G")]
        runs = [bench.fit(name, "--memory", path.stem, to=path.name) for path in paths]
        peaks = (f"{run.megabytes:.0f} MB" for run in runs)
        row(f"training {name} into .{end}", *peaks, filecmp.cmp(*paths, shallow=False))
        for path in paths:
            path.unlink()


def startup(bench: Bench) -> None:
    heading("Starting up", *COLUMNS)
    page = bench.work / "page.txt"
    page.write_text(" \n".join(bench.test_lines)[:3000], "utf-8")
    run = min(anygram("train", page, "-o", bench.work / "page") for _ in range(5))
    row("anygram train on a page", f"{run.seconds:.2f} s", f"{run.megabytes:.0f} MB")
    with_it, without = (
        min(process(sys.executable, "-c", f"import {names}").seconds for _ in range(7))
        for names in ("numpy, anygram; anygram.load", "numpy")
    )
    row("import anygram and reach load, beyond NumPy", f"{1e3 * (with_it - without):.0f} ms", "")


def _sweep_seconds(train, corpus: ag.Corpus) -> float:
    """The median, which includes merging, drawing hyperparameters and the callback's census."""
    times: list[float] = []
    train(corpus, sweeps=5, threads=1, callback=lambda _: times.append(time.perf_counter()))
    return float(np.median(np.diff(times)))
