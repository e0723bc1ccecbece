"""The aggregate model with dense arrays in double precision. A factor has a row for each symbol."""

import numpy as np

from anygram.symbols import BREAK, START


def pair_counts(ids, size, lag=1):
    counts, history = np.zeros((size, size)), []
    for symbol in ids:
        if symbol in (START, BREAK):
            history = [symbol] * lag
            continue
        if history[-lag] != BREAK:
            counts[history[-lag], symbol] += 1
        history.append(symbol)
    return counts


def perplexity(counts, memberships, emissions):
    seen = counts > 0
    return np.exp(-counts[seen] @ np.log((memberships @ emissions.T)[seen]) / counts.sum())


def expected_counts(counts, memberships, emissions):
    """count(i, j) * p(class | i, j), summed by context and by symbol."""
    rows, columns = counts.nonzero()
    posterior = memberships[rows] * emissions[columns]
    posterior *= (counts[rows, columns] / posterior.sum(axis=1))[:, None]
    by_context, by_symbol = np.zeros_like(memberships), np.zeros_like(emissions)
    np.add.at(by_context, rows, posterior)
    np.add.at(by_symbol, columns, posterior)
    return by_context, by_symbol


def textbook_step(counts, memberships, emissions):
    """A context that has no counts gets a row of NaN, which must never be read."""
    by_context, by_symbol = expected_counts(counts, memberships, emissions)
    with np.errstate(invalid="ignore"):
        return by_context / by_context.sum(axis=1)[:, None], by_symbol / by_symbol.sum(axis=0)


def regularised_step(counts, memberships, emissions, marginal, smoothing, power):
    """For counts in which every symbol but the start is seen."""

    def tempered(factor, counts):
        novelty = (counts > 0).sum(axis=1) / np.maximum(counts.sum(axis=1), 1)
        return factor ** (1 - (1 - power) * np.sqrt(novelty))[:, None]

    def smoothed(expected):
        expected = expected + smoothing * marginal
        return expected / expected.sum(axis=1)[:, None]

    memberships = smoothed(expected_counts(counts, tempered(memberships, counts), emissions)[0])
    by_symbol = expected_counts(counts, memberships, tempered(emissions, counts.T))[1]
    joint = smoothed(by_symbol) * counts.sum(axis=0)[:, None] / counts.sum()
    return memberships, joint / joint.sum(axis=0), joint.sum(axis=0)


def class_bigram_likelihood(counts, labels):
    """The log likelihood of p(class | previous class) * p(symbol | class)."""
    members = np.eye(labels.max() + 1)[labels]
    pairs, (rows, columns) = members.T @ counts @ members, counts.nonzero()
    transitions = pairs[labels[rows], labels[columns]] / pairs.sum(axis=1)[labels[rows]]
    emissions = counts.sum(axis=0)[columns] / pairs.sum(axis=0)[labels[columns]]
    return counts[rows, columns] @ np.log(transitions * emissions)
