"""Fits the small network that gives a mixture its weights in each context."""

import numpy as np

from anygram.symbols import Array, Floats

UNITS = 24
BATCH = 512
STEPS = 3000
CHECK_EVERY = 100
PATIENCE = 6  # checks without a gain
RATE, DECAY = 0.01, 0.1
BLOCK = 500  # positions set aside together, since neighbours are alike
LEAST_GAIN = 1e-3  # nats a symbol, below which a gate is not worth its time


def fit_gate(features: Array, table: Array, weights: Floats) -> tuple[Array, Array] | None:
    """The hidden and output matrices, or None if they do not beat the fixed weights.

    Both arrays have a row for each symbol: what the gate reads, and each part's probability. A
    sixth of the rows is set aside to say when to stop, and whether the gate has earned its place.
    """
    aside = np.arange(len(table)) // BLOCK % 6 == 5
    if np.count_nonzero(aside) < BLOCK:
        return None
    mean, scale = features.mean(axis=0), features.std(axis=0) + 1e-3
    inputs = np.column_stack([(features - mean) / scale, np.ones(len(table), np.float32)])
    table = (table / (table.max(axis=1, keepdims=True) + 1e-300) + 1e-12).astype(np.float32)
    training, checking = np.flatnonzero(~aside), (inputs[aside], table[aside])

    rng = np.random.default_rng(0)
    values = np.zeros(inputs.shape[1] * UNITS + (UNITS + 1) * len(weights), np.float32)
    hidden, output = _matrices(values, len(weights))
    hidden[:] = rng.normal(0, inputs.shape[1] ** -0.5, hidden.shape)
    output[-1] = np.log(weights + 1e-3)
    momentum, squares, average = np.zeros_like(values), np.zeros_like(values), values.copy()
    best, best_step, best_fit = None, 0, np.log(checking[1] @ weights).mean() + LEAST_GAIN
    for step in range(1, STEPS + 1):  # AdamW, judged by a running average of its steps
        rows = training[rng.integers(len(training), size=BATCH)]
        gradient = _gradient(hidden, output, inputs[rows], table[rows])
        momentum += 0.1 * (gradient - momentum)
        squares += max(0.01, 1 / step) * (gradient * gradient - squares)
        values += RATE * momentum / (np.sqrt(squares) + 1e-8)
        hidden *= 1 - RATE * DECAY
        output[:-1] *= 1 - RATE * DECAY
        average += 0.02 * (values - average)
        if step % CHECK_EVERY == 0:
            _, mixed = _forward(*_matrices(average, len(weights)), checking[0])
            fit = np.log((mixed * checking[1]).sum(axis=1)).mean(dtype=np.float64)
            if fit > best_fit:
                best, best_step, best_fit = average.copy(), step, fit
            elif step - best_step >= PATIENCE * CHECK_EVERY:
                break
    if best is None:
        return None
    hidden, output = _matrices(best, len(weights))
    hidden[:-1] /= scale[:, None]  # so that it reads the features as they come
    hidden[-1] -= mean @ hidden[:-1]
    return hidden.copy(), output.copy()


def _matrices(values: Array, parts: int) -> tuple[Array, Array]:
    split = len(values) - (UNITS + 1) * parts
    return values[:split].reshape(-1, UNITS), values[split:].reshape(-1, parts)


def _forward(hidden: Array, output: Array, inputs: Array) -> tuple[Array, Array]:
    units = np.maximum(inputs @ hidden, 0)
    logits = units @ output[:-1] + output[-1]
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return units, odds / odds.sum(axis=1, keepdims=True)


def _gradient(hidden: Array, output: Array, inputs: Array, table: Array) -> Array:
    """Of the log probability. For a logit, it is the part's posterior less its weight."""
    units, weights = _forward(hidden, output, inputs)
    joint = weights * table
    error = joint / joint.sum(axis=1, keepdims=True) - weights
    back = (error @ output[:-1].T) * (units > 0)
    return np.concatenate([(inputs.T @ back).ravel(), (units.T @ error).ravel(), error.sum(axis=0)])
