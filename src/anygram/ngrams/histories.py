"""How often each context occurs in the text that a back-off model generates.

Multiplying the model's own probabilities along a context does not give this: Kneser-Ney's lower
orders count distinct neighbours, not occurrences, and so underrate the commonest contexts.
"""

from functools import partial

import numpy as np

from anygram._core.text.chain import STATE, Links
from anygram.ngrams.tables import Tables
from anygram.parallel import thread_count, thread_map
from anygram.symbols import END, START, Array

LN10 = np.float32(np.log(10))
SETTLING = 3  # steps of the chain, after those that it takes to reach the longest contexts
# Threads share a large order by its suffixes, which above the bigrams come in long runs.
PART, MOST_PARTS = 1 << 18, 4


def settled(tables: Tables, threads: int | None) -> list[Links]:
    """Each order's links, whose contexts know the share of all contexts that end in them.

    The longest listed n-gram that ends the text so far is the state of a Markov chain, which this
    runs from the unigram distribution until it has nearly settled. The model must be normalised.
    """
    states = [np.zeros(table.size, STATE) for table in tables[:-1]]

    def linked(level: int) -> Links:
        states[level]["backoff"], table = probabilities(tables[level].backoff), tables[level + 1]
        return Links(table.context, table.suffix, probabilities(table.probability), states[level])

    links = list(thread_map(linked, range(len(states)), threads))
    unigram = probabilities(tables[0].probability)
    unigram[START] = 0
    words, steps = states[0], len(tables) + SETTLING
    words["arriving"] = unigram
    for step in range(steps):
        # What backs off from a context is barred from the words that the context lists.
        for level in reversed(range(min(step + 1, len(links)))):  # the higher are still empty
            parts = min(thread_count(threads), 1 + level * tables[level].size // PART, MOST_PARTS)
            move = partial(links[level].step, [*states, None][level + 1], step == steps - 1, parts)
            list(thread_map(move, range(parts), threads))
        leaving = (words["arriving"] * words["backoff"]).sum(dtype=float)
        shares = words["fallen"] + unigram * np.maximum(leaving - words["barred"], 0)
        shares[START], shares[END] = shares[START] + shares[END], 0
        words["arriving"], words["fallen"], words["barred"] = shares, 0, 0
    return links


def probabilities(logarithms: Array) -> Array:
    """Powers of ten, as float32."""
    powers = logarithms * LN10
    return np.exp(powers, out=powers)
