"""Perplexity against size, for the ways to make a model smaller."""

from measure import heading, megabytes, row
from workbench import Bench

import anygram as ag

SIZES = (2_000_000, 1_000_000, 300_000, 100_000)


def main(bench: Bench) -> None:
    bench = bench.lesser
    heading("Smaller models", "model", "file, MB", "test perplexity")

    def report(name: str, model: ag.Model) -> None:
        model.save(path := bench.folder / "smaller.anygram")
        row(name, f"{megabytes(path):.1f}", f"{model.perplexity(bench.test):.1f}")

    for name in "kn", "vpylm", "default":
        report(name, model := bench.model(name))
        for size in SIZES:
            report(f"{name}, size={size:_}", ag.prune(model, size=size))
    for counts in (0, 0, 1), (0, 1):
        report(f"kn, prune={counts}", ag.KneserNey.train(bench.corpus, prune=counts))
