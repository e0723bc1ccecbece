"""Whether reported context lengths are true, and what entropy costs."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from measure import best, heading, row
from workbench import Bench

import anygram as ag
from anygram.inference import adaptation

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from reference import context_tree

TRAINERS = {"VPYLM": ag.VPYLM.train, "default": ag.train}
CHAINS = [(symbols, order) for symbols in (2, 4, 8, 20) for order in range(4)]
SEEDS, HELD_OUT = (0, 1), 5000


def reported(model: ag.Model, train: str, test: str) -> list[float]:
    """The mean length in training text, in new text and in generated text."""
    drawn = model.generate(seed=0, min_length=HELD_OUT, max_length=HELD_OUT, orders=True)
    return [
        model.orders(train[:HELD_OUT]).expected.mean(),
        model.surprisal(test, entropy=False)["context_length"].mean(),
        np.mean(drawn.orders),
    ]


def lengths(bench: Bench) -> None:
    columns = "source", "model", "true", "training text", "new text", "generated", "likeliest order"
    heading("Mean context length on 100,000 symbols, for the worst seed", *columns)
    sources = [(*each, False) for each in CHAINS] + [(4, 2, True), (4, 3, True)]
    for symbols, order, lag_only in sources:
        texts = [
            context_tree.chain(symbols, order, seed, 100_000 + HELD_OUT, lag_only)[0]
            for seed in SEEDS
        ]
        for name, trainer in TRAINERS.items():
            models = [trainer([text[:-HELD_OUT]], unit="char", progress=False) for text in texts]
            pairs = zip(models, texts, strict=True)
            means = np.array([reported(model, text, text[-HELD_OUT:]) for model, text in pairs])
            worst = means[np.abs(means - order).argmax(axis=0), range(3)]
            orders = sorted({model.contexts().chain().order for model in models})
            source = f"{symbols} symbols" + ", lag only" * lag_only
            row(source, name, order, *(f"{mean:.2f}" for mean in worst), orders)

    heading("The planted tree, on new text", "model", *(f"true length {k}" for k in range(1, 5)))
    train, (test, depths, _) = context_tree.planted(100_000, 0)[0], context_tree.planted(30_000, 1)
    for name, trainer in TRAINERS.items():
        found = trainer([train], unit="char", progress=False).orders(test).expected[:-1]
        row(name, *(f"{found[depths == k].mean():.2f}" for k in range(1, 5)))


def nodes(bench: Bench) -> None:
    heading("Nodes in the last sample", "model", "nodes", "of the HPYLM's", "test perplexity")
    corpus, first = bench.corpus, 0
    for kind, order in (ag.HPYLM, 5), (ag.VPYLM, 8), (ag.VPYLM, None):
        sweeps: list = []
        model = kind.train(corpus, order, callback=sweeps.append, progress=False)
        count, first = sweeps[-1].nodes, first or sweeps[-1].nodes
        cells = f"{count:,}", f"{count / first:.2f}", f"{model.perplexity(bench.test):.2f}"
        row(f"{kind.__name__}, order {order or '∞'}", *cells)


def phrases(bench: Bench) -> None:
    heading("Phrases", "model", "best score", "500th score", "the first five")
    for name, trainer in TRAINERS.items():
        found = trainer(bench.train, progress=False).phrases(500)
        scores = (f"{found[i].probability:.2f}" for i in (0, -1))
        row(name, *scores, "; ".join(phrase.text for phrase in found[:5]))


def entropy(bench: Bench) -> None:
    heading("Surprisal with entropy", "adapt", "µs a word", "on one thread", "largest error, bits")
    model = bench.model("default")
    lines = bench.test_lines[:300]
    corpus = model.tokenizer.corpus(lines[:60])
    for adapt in None, "sequence":
        words = len(model.surprisal(lines, entropy=False)["bits"])
        seconds = [
            best(partial(model.surprisal, lines, adapt=adapt, threads=threads), 2)
            for threads in (None, 1)
        ]
        if adapt:
            blocks = adaptation.distributions(model.predictor, corpus, adapt)
            masses = (mass for _, block in blocks for mass in block if mass.any())
        else:
            masses = (
                model.distribution(tuple(line.split()[:stop]))
                for line in lines[:60]
                for stop in range(len(line.split()) + 1)
            )
        exact = [-mass @ np.log2(np.maximum(mass, 1e-300)) for mass in masses]
        error = np.abs(model.surprisal(lines[:60], adapt=adapt)["entropy"] - exact).max()
        row(adapt or "none", *(f"{1e6 * each / words:.0f}" for each in seconds), f"{error:.4f}")
