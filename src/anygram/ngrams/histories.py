"""How often each context occurs in the text that a back-off model generates.

Multiplying the model's own probabilities along a context does not give this: Kneser-Ney's lower
orders count distinct neighbours, not occurrences, and so underrate the commonest contexts.
"""

import numpy as np

from anygram._core.text.chain import STATE, Links
from anygram.ngrams.tables import Tables
from anygram.symbols import END, START, Array

LN10 = np.float32(np.log(10))
SETTLING = 3  # steps of the chain, after those that it takes to reach the longest contexts


def settled(tables: Tables) -> list[Links]:
    """Each order's links, whose contexts know the share of all contexts that end in them.

    The longest listed n-gram that ends the text so far is the state of a Markov chain, which this
    runs from the unigram distribution until it has nearly settled. The model must be normalised.
    """
    states = [np.zeros(table.size, STATE) for table in tables[:-1]]
    links = []
    for lower, table, state in zip(tables, tables[1:], states, strict=False):
        state["backoff"] = probabilities(lower.backoff)
        links.append(Links(table.context, table.suffix, probabilities(table.probability), state))
    unigram = probabilities(tables[0].probability)
    unigram[START] = 0
    words, steps = states[0], len(tables) + SETTLING
    words["arriving"] = unigram
    for step in range(steps):
        # What backs off from a context is barred from the words that the context lists.
        for level in reversed(range(min(step + 1, len(links)))):  # the higher are still empty
            links[level].step([*states, None][level + 1], step == steps - 1)
        leaving = (words["arriving"] * words["backoff"]).sum(dtype=float)
        shares = words["fallen"] + unigram * np.maximum(leaving - words["barred"], 0)
        shares[START], shares[END] = shares[START] + shares[END], 0
        words["arriving"], words["fallen"], words["barred"] = shares, 0, 0
    return links


def probabilities(logarithms: Array) -> Array:
    """Powers of ten, as float32."""
    powers = logarithms * LN10
    return np.exp(powers, out=powers)
