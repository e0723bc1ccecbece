"""Changes to a model file that leave it whole enough to reach the kernels."""

import io
import random
from unittest.mock import patch

import atheris
import numpy as np

from anygram.formats import native

VALUES = [None, True, -1, 0, 1, 2, 64, 255, 256, 2**31, 2**63, 10**30, 0.5, 1e308, "", "x", [], {}]
VALUES += [float("nan"), float("inf"), [0], [[]]]


def slots(value):
    """Every (container, key) in a JSON value."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def damaged_array(array, rng):
    array = np.atleast_1d(array)
    if not array.size or rng.random() < 0.15:
        changes = [array[:0], array[1:], array[:1], array.ravel(), array[None], array[::-1]]
        with np.errstate(all="ignore"):
            return rng.choice([*changes, array.astype(rng.choice(list(native.DTYPES.values())))])
    array = array.copy()
    flat = array.reshape(-1).view(np.uint32 if array.dtype == np.uint64 else array.dtype)
    if array.dtype.kind == "f":
        values = [np.nan, np.inf, -1, 0, 1e30]
    else:
        top = np.iinfo(flat.dtype).max
        values = [0, 1, 2, 3, 9, top, top // 2, top >> 6, top - (top >> 9), rng.randint(0, top)]
    for _ in range(rng.choice([1, 2, 8, 32])):
        flat[rng.randrange(len(flat))] = rng.choice([*values, rng.choice(flat)])
    return array


def contents(data):
    """What `native.read` finds in these bytes."""
    with patch.object(native, "file_bytes", lambda path: memoryview(data)):
        return native.read("model", verify=False)


def changed_model(data, max_size, seed):
    """A mutator for libFuzzer: changes a setting, an array, or any bytes."""
    rng = random.Random(seed)
    try:
        description, arrays, version = contents(data)
        container, key = rng.choice(list(slots(description)))
        name = rng.choice([*arrays, *(name for name in arrays if "cells" in name)])
    except native.MALFORMED:
        return atheris.Mutate(data, max_size)
    choice = rng.random()
    if choice < 0.05:
        return atheris.Mutate(data, max_size)
    if choice < 0.3:
        old = container[key]
        near = [not old, old + 1, old - 1, old * 2] * 3 if isinstance(old, int | float) else []
        container[key] = rng.choice(VALUES + near)
        if rng.random() < 0.2:
            del container[key]
    elif choice < 0.7 or not arrays[name].size:
        arrays[name] = damaged_array(arrays[name], rng)
    else:
        old = arrays[name].tobytes()
        new = (atheris.Mutate(old, len(old)) + old)[: len(old)]
        arrays[name] = np.frombuffer(new, arrays[name].dtype).reshape(arrays[name].shape)
    file = io.BytesIO()
    with patch.object(native, "VERSION", version):
        native.write_to(file, description, arrays)
    return file.getvalue()[:max_size]
