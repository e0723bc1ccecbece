"""Model files with changes that leave them whole enough to reach the kernels.

The fuzzer's input is a recipe: a byte that chooses a saved model, then a record for each change.
"""

import copy
import io
import struct
from unittest.mock import patch

import numpy as np

from anygram.formats import native

CHANGE = struct.Struct("<BBHB8s")  # its kind, target, place, a choice of value, and a raw value
MOST_CHANGES = 8
VALUES = [None, True, -1, 0, 1, 2, 64, 255, 256, 2**31, 2**63, 10**30, 0.5, 1e308, "", "x", [], {}]
VALUES += [float("nan"), float("inf"), [0], [[]]]


def slots(value):
    """Every (container, key) in a JSON value."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def pick(choices, number):
    return choices[number % len(choices)]


def change_setting(description, place, choice):
    if settings := list(slots(description)):
        container, key = pick(settings, place)
        old = container[key]
        near = [not old, old + 1, old - 1, old * 2] * 3 if isinstance(old, int | float) else []
        container[key] = copy.deepcopy(pick(VALUES + near, choice))
        if choice >= 240:
            del container[key]


def reshaped(array, choice):
    shapes = [array[:0], array[1:], array[:-1], array[:1], array.ravel(), array[None], array[::-1]]
    with np.errstate(all="ignore"):
        return pick(shapes + [array.astype(dtype) for dtype in native.DTYPES.values()], choice)


def with_item(array, place, choice, raw):
    flat = array.flatten()
    if flat.size:
        if flat.dtype.kind == "f":
            values = [np.nan, np.inf, -1, 0, np.finfo(flat.dtype).max]
        else:
            old, top = int(pick(flat, place)), np.iinfo(flat.dtype).max
            values = [0, 1, 3, top, top // 2, min(old + 1, top), max(old - 1, 0), old ^ 64]
        values += [pick(flat, place + 1), *np.frombuffer(raw, flat.dtype)[:3]]
        flat[place % flat.size] = pick(values, choice)
    return flat.reshape(array.shape)


def changed_model(paths, recipe):
    """The bytes of the file that a recipe describes."""
    description, arrays, version = native.read(pick(paths, sum(recipe[:1])), verify=False)
    count = min(len(recipe[1:]) // CHANGE.size, MOST_CHANGES)
    names = [*arrays, *[name for name in arrays if "cells" in name] * 4]
    header_bytes = {}
    for kind, target, place, choice, raw in CHANGE.iter_unpack(recipe[1:][: count * CHANGE.size]):
        name = pick(names, target)
        match kind % 8:
            case 0:
                header_bytes[place] = choice
            case 1 | 2:
                change_setting(description, place, choice)
            case 3:
                arrays[name] = reshaped(np.atleast_1d(arrays[name]), choice)
            case _:
                arrays[name] = with_item(arrays[name], place, choice, raw)
    file = io.BytesIO()
    with patch.object(native, "VERSION", version):
        native.write_to(file, description, arrays)
    data = bytearray(file.getvalue())
    body = 8 + int.from_bytes(data[:8], "little")
    for place, byte in header_bytes.items():
        data[place % body] = byte
    return bytes(data)
