"""Perplexity against size, as the tables in docs/arpa.md. Usage: pruning.py TRAIN TEST"""

import sys
import tempfile
from pathlib import Path

import anygram as ag

SIZES = (2_000_000, 1_000_000, 300_000, 100_000, 30_000)


def megabytes(model: ag.Model) -> float:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.anygram"))
        return path.stat().st_size / 1e6


def main(train: str, test: str) -> None:
    corpus = ag.read(train)
    models = {
        "Kneser-Ney 5": ag.KneserNey.train(corpus, order=5),
        "VPYLM": ag.VPYLM.train(corpus),
        "recommended": ag.train(corpus),
    }
    print("| n-grams |", " | ".join(models), "|")
    for size in SIZES:
        row = (ag.prune(model, size=size).perplexity(test) for model in models.values())
        print(f"| {size:,} |", " | ".join(f"{value:.1f}" for value in row), "|")

    for order in 3, 5:
        models[f"VPYLM, order {order}"] = ag.VPYLM.train(corpus, order=order)
    for counts in (0, 0, 1), (0, 1):
        models[f"Kneser-Ney 5, prune={counts}"] = ag.KneserNey.train(corpus, prune=counts)
    for size in SIZES[1:3]:
        models[f"Kneser-Ney 5, size={size:_}"] = ag.prune(models["Kneser-Ney 5"], size=size)
    print("\n| model | file, MB | perplexity |")
    for name, model in models.items():
        print(f"| {name} | {megabytes(model):.1f} | {model.perplexity(test):.1f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
