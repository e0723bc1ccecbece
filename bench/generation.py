"""The cost of a generated word and of a prediction, on one thread.

Each row stands beside the plain way to the same result: a whole distribution for each word.
"""

from measure import best, compare, heading
from workbench import Bench

import anygram as ag

SHAPES = [
    {},
    {"temperature": 0.8},
    {"temperature": 0.3},
    {"temperature": 1.3},
    {"top_k": 40},
    {"top_p": 0.9},
    {"temperature": 0.8, "top_p": 0.9},
    {"max_length": 20, "whole": True},
]
SEQUENCES, CONTEXTS = 300, 500


def word_cost(model: ag.Model, threads: int | None = 1, **options: object) -> float:
    """Microseconds for each word generated."""

    def draw() -> list[list[str]]:
        return model.generate(count=SEQUENCES, seed=0, tokens=True, threads=threads, **options)

    words = sum(map(len, draw())) + SEQUENCES
    return 1e6 * best(draw, 2) / words


def rows(name: str, model: ag.Model, corpus: ag.Corpus, lines: list[str]) -> None:
    contexts = [" ".join(line.split()[: 1 + i % 12]) for i, line in enumerate(lines)]
    each = 1e6 / len(contexts)
    whole = each * best(lambda: [model.distribution(context).sum() for context in contexts], 2)
    heading(name, "path", "ours", "a distribution", "ratio", "")
    for shape in SHAPES:
        shown = ", ".join(f"{option}={value}" for option, value in shape.items()) or "plain"
        note = f"{word_cost(model, None, **shape):.3g} µs on all threads"
        compare(f"a word, {shown}", word_cost(model, **shape), whole, "µs", note)
    compare("a word, max_copy=5", word_cost(model, max_copy=5, corpus=corpus), whole, "µs")
    compare("predict", each * best(lambda: list(map(model.predict, contexts))), whole, "µs")
    batch = best(lambda: model.predict_batch(contexts, threads=1))
    compare("predict_batch, a row", each * batch, whole, "µs")


def main(bench: Bench) -> None:
    for name in "default", "imported":
        model = bench.model(name)
        corpus = model.tokenizer.corpus(bench.corpus)
        rows(f"Generation: {name}", model, corpus, bench.test_lines[:CONTEXTS])
