"""How often each context occurs in the text that a back-off model generates.

Multiplying the model's own probabilities along a context does not give this: Kneser-Ney's lower
orders count distinct neighbours, not occurrences, and so underrate the commonest contexts.
"""

import numpy as np

from anygram._core.text.chain import Links
from anygram.ngrams.tables import Tables, linear
from anygram.symbols import END, START, Floats

LN10 = np.float32(np.log(10))
SETTLING = 3  # steps of the chain, after those that it takes to reach the longest contexts


def links_of(tables: Tables, level: int) -> Links:
    return Links(tables[level].context, tables[level].suffix, tables[level - 1].size)


def frequencies(tables: Tables) -> list[Floats]:
    """For each n-gram of a normalised model, the share of all contexts that end in it.

    The longest listed n-gram that ends the text so far is the state of a Markov chain, which this
    runs from the unigram distribution until it has nearly settled.
    """
    levels = range(len(tables) - 1, 0, -1)
    links = {level: links_of(tables, level) for level in levels}
    p = [np.exp(table.probability * LN10) for table in tables]
    backoff = [np.exp(table.backoff * LN10) for table in tables[:-1]]
    ends = [np.flatnonzero(table.word == END) for table in tables]
    unigram = linear(tables[0].probability)
    unigram[START] = 0
    states = [unigram.copy(), *(np.zeros(table.size) for table in tables[1:])]
    spare = [np.zeros(table.size) for table in tables]
    for step in range(len(tables) + SETTLING):
        # Each level's states become what arrives there, and then what leaves by backing off.
        # What backs off from a context is barred from the words that the context lists.
        for level in levels[max(len(levels) - step - 1, 0) :]:  # the higher are still empty
            links[level].fall(states[level], states[level - 1])
            links[level].rise(
                p[level], spare[level], states[level - 1], backoff[level - 1], spare[level - 1]
            )
            states[level - 1] *= backoff[level - 1]
        spare[0] = unigram * np.maximum(states[0].sum() - spare[0], 0)
        states, spare = spare, states
        for shares, rows, cleared in zip(states, ends, spare, strict=True):
            states[0][START] += shares[rows].sum()
            shares[rows] = cleared[:] = 0
    for level in levels:
        links[level].fall(states[level], states[level - 1])
    return states
