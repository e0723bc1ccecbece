"""The variable-order model's study on a corpus, as one page."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple, Unpack

import numpy as np

from anygram.analysis.page import Figures, Page
from anygram.corpus import Corpus, read
from anygram.corpus.options import ReadOptions
from anygram.errors import InputError, OptionError, check_integer, check_seed
from anygram.models.additive import Additive
from anygram.models.base import Model
from anygram.models.kneser_ney import KneserNey
from anygram.models.pitman_yor import HPYLM, VPYLM
from anygram.progress import track
from anygram.symbols import MAX_ORDER, RESERVED

ORDERS = (3, 5, 7, 8)
SAMPLED = 2000  # training sequences behind the histogram
_NAMES = {KneserNey: "Kneser-Ney", HPYLM: "HPYLM", VPYLM: "VPYLM"}


class Row(NamedTuple):
    order: int | None
    model: str
    perplexity: float  # of the known symbols
    nodes: int
    seconds: float


def compare(
    train: Corpus,
    test: Corpus,
    orders: Sequence[int],
    stop_prior: tuple[float, float] | None,
    seed: int,
    threads: int | None,
) -> tuple[list[Row], VPYLM]:
    """Three models at each order and the unbounded VPYLM, which is also returned."""
    rows: list[Row] = []
    model: Any = None
    kinds: list[tuple[int | None, Any]] = [
        (order, kind) for order in orders for kind in (HPYLM, KneserNey, VPYLM)
    ]
    for order, kind in track([*kinds, (None, VPYLM)], "training", None):
        sweeps: list[Any] = []
        options: Any = {} if kind is KneserNey else {"seed": seed, "callback": sweeps.append}
        if kind is VPYLM:
            options["stop_prior"] = stop_prior
        model, began = None, time.perf_counter()  # lets the last model go first
        model = kind.train(train, order, threads=threads, progress=False, **options)
        seconds, result = time.perf_counter() - began, model.evaluate(test, threads=threads)
        nodes = sweeps[-1].nodes if sweeps else rows[-1].nodes  # Kneser-Ney has HPYLM's contexts
        row = Row(order, _NAMES[kind], result[1], int(nodes), seconds)
        rows.insert(len(rows) - (kind is KneserNey), row)
    return rows, model


def report(
    train: Any,
    test: Any,
    *,
    orders: Sequence[int] = ORDERS,
    stop_prior: tuple[float, float] | None = None,
    seed: int = 0,
    threads: int | None = None,
    **reading: Unpack[ReadOptions],
) -> Page:
    """Trains the models, and lays out their table, orders, phrases and random text."""
    if not orders:
        raise OptionError("orders needs at least one order, such as 3")
    orders = sorted({check_integer("an order", order, 2, MAX_ORDER) for order in orders})
    seed, corpus = check_seed(seed), read(train, threads=threads, **reading)
    held = corpus.tokenizer.corpus(test, threads=threads, encoding=reading.get("encoding"))
    if held.symbols == 0:
        raise InputError("the test text is empty; give one with at least one sequence")
    rows, model = compare(corpus, held, orders, stop_prior, seed, threads)

    page = Page("How long a context does this text need?")
    page.paragraph(
        f"Training has {corpus.symbols:,} symbols of {len(corpus.vocabulary) - 3:,} kinds. The test"
        f" has {held.symbols:,}, of which {len(held.oov) / held.symbols:.2%} are unknown."
    )
    page.heading("Perplexity and size")
    page.paragraph(
        "An order of n has n − 1 symbols of context. Nodes are the contexts that hold a count in"
        " the last sample; Kneser-Ney has the HPYLM's. The VPYLM's stop prior is "
        + ("Beta({:g}, {:g}).".format(*stop_prior) if stop_prior else "learned.")
        + " The perplexities leave unknown symbols out." * bool(len(held.oov))
    )
    _add_table(page, rows)
    _add_orders(page, model, corpus, seed, threads)
    page.figure(
        model.contexts().plot(),
        "The contexts that most symbols reach. A node is filled by its probability of stopping.",
    )
    page.heading("Stochastic phrases")
    page.paragraph(
        "Ranked by the probability that the last symbol follows the others, and needs them all."
    )
    if found := model.phrases(25):
        cells = [[f"{p.probability:.4f}", p.text, p.occurrences] for p in found]
        page.table(["probability", "phrase", "count"], cells)
    else:
        page.paragraph("No phrase occurs often enough.")
    _add_approximations(page, model, corpus, seed, threads)
    return page


def _add_table(page: Page, rows: list[Row]) -> None:
    """A line for each order, with the models side by side."""
    places, lines = 2 if rows[-1].perplexity > 20 else 4, []
    for order in dict.fromkeys(row.order for row in rows):
        found = {row.model: row for row in rows if row.order == order}
        each = [found.get(name) for name in _NAMES.values()]
        perplexities = [Figures(f"{row.perplexity:,.{places}f}") if row else "" for row in each]
        nodes = [row.nodes if row else "" for row in each[1:]]
        seconds = Figures(", ".join(f"{row.seconds:.1f}" for row in each if row))
        lines.append([order or np.inf, *perplexities, *nodes, seconds])
    page.table(["n", *_NAMES.values(), "Nodes (H)", "Nodes (V)", "Seconds to train"], lines)


def _add_orders(page: Page, model: VPYLM, corpus: Corpus, seed: int, threads: int | None) -> None:
    chosen = np.random.default_rng(seed).permutation(len(corpus))
    lengths = np.diff(corpus.offsets)[chosen]
    kept = min(SAMPLED, int(lengths.cumsum().searchsorted(100 * SAMPLED)) + 1)
    orders = model.orders(corpus.select(chosen[:kept]), threads=threads)
    shown = int(np.abs(lengths[:kept] - 32).argmin())
    page.heading("Context lengths")
    page.figure(
        orders[orders.sequence == shown][:44].hinton(),
        "A training sequence under the unbounded model. A square's area is the probability that"
        " the symbol came from a context of that length, with its own count left out.",
    )
    page.figure(orders.plot_histogram(), f"The same over {len(orders):,} training symbols.")


def _add_approximations(
    page: Page, model: VPYLM, corpus: Corpus, seed: int, threads: int | None
) -> None:
    length = 24 if corpus.tokenizer.rules.separator else 120
    symbols = corpus.vocabulary[len(RESERVED) :] or [RESERVED[0]]
    even = np.random.default_rng(seed).integers(len(symbols), size=length)
    rows = [["every symbol equally likely", corpus.tokenizer.join(symbols[i] for i in even)]]

    def sample(source: Model, seed: int) -> str:
        return source.generate(seed=seed, min_length=length // 2, max_length=2 * length)

    for order in range(1, 5):
        counted = Additive.train(corpus, order=order, k=0, threads=threads, progress=False)
        rows.append([f"frequencies of {order}-grams", sample(counted, seed ^ order)])
    rows.append(["VPYLM, no fixed order", sample(model, seed)])
    page.heading("Shannon's series of approximations")
    page.table(["source", "a random sequence"], rows)
