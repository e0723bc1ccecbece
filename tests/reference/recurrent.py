"""The recurrent model in plain NumPy: its predictions, and the gradients that train it."""

import numpy as np

from anygram.symbols import BREAK, START


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def paths(children):
    """For each leaf, the nodes on the way to it and the side taken at each."""
    found, waiting = {}, [(0, [])]
    while waiting:
        node, path = waiting.pop()
        if node >= len(children):
            found[node - len(children)] = np.array(path).T
        else:
            waiting += [(int(children[node, side]), [*path, (node, side)]) for side in (0, 1)]
    return [found[leaf] for leaf in range(len(found))]


def distribution(model, context):
    """p(. | context) from a model's arrays. The context is a list of ids."""
    arrays, order = model.arrays, model.settings["order"]
    kept = []
    for symbol in reversed(context):
        if symbol == BREAK or len(kept) == (255 if order is None else order - 1):
            break
        kept.append(symbol)
        if symbol == START:
            break
    frequencies = arrays["frequencies"].astype(float)
    if not kept:
        return frequencies / frequencies.sum()

    members = range(model.settings["members"])
    weights = np.mean([_member(arrays, number, kept[::-1], frequencies) for number in members], 0)
    for age, symbol in enumerate(kept):
        echo = arrays["appetites"][kept[0]] * arrays["strengths"][symbol] * arrays["fading"][age]
        weights[symbol] += echo
    return weights / weights.sum()


def _member(arrays, number, context, frequencies):
    names = "rows", "vectors", "leaves", "children", "normals", "biases", "scales"
    rows, vectors, leaves, children, normals, biases, scales = (
        arrays[f"{name}_{number}"] for name in names
    )
    state = 0
    for symbol in context:
        a, o, b, gate = vectors[rows[symbol]].reshape(4, -1) * scales[:4, None].astype(float)
        hidden = a + (1 + o) * state
        state = gate * state + (1 - gate) * b
    second = sigmoid(normals @ hidden * scales[4] + biases)
    sides = np.column_stack([1 - second, second])
    of_leaf = np.array([sides[nodes, taken].prod() for nodes, taken in paths(children)])
    return of_leaf[leaves] * frequencies / np.bincount(leaves, frequencies)[leaves]


def likelihood(network, values, ids, weights, ceiling):
    """The weighted log probability of the leaves of ids[1:], and its gradient for each value.

    The values are the rows, the nodes' vectors and their biases.
    """
    vectors, normals, biases = values
    of_vectors, of_normals, of_biases = gradients = [np.zeros_like(value) for value in values]
    routes, total, state, trail = paths(network.children), 0, np.zeros(normals.shape[1]), []
    for read, predicted, weight in zip(ids, ids[1:], weights[1:], strict=False):
        rows = list({network.labels[read], network.rows[read]})
        a, o, b, g = vectors[rows].sum(axis=0).reshape(4, -1)
        hidden, gate = a + (1 + o) * state, ceiling * sigmoid(g)
        nodes, taken = routes[network.leaves[predicted]]
        second = sigmoid(normals[nodes] @ hidden + biases[nodes])
        total += weight * np.log(np.where(taken, second, 1 - second)).sum()
        errors = weight * (taken - second)
        of_normals[nodes] += np.outer(errors, hidden)
        of_biases[nodes] += errors
        trail.append((rows, o, b, gate, state, errors @ normals[nodes]))
        state = gate * state + (1 - gate) * b

    of_state = np.zeros_like(state)
    for rows, o, b, gate, state, of_hidden in reversed(trail):
        of_g = of_state * (state - b) * gate * (1 - gate / ceiling)
        of_vectors[rows] += np.r_[of_hidden, of_hidden * state, of_state * (1 - gate), of_g]
        of_state = of_state * gate + of_hidden * (1 + o)
    return total, gradients
