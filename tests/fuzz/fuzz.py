"""Feeds a parser mutated input: python tests/fuzz/fuzz.py PARSER SECONDS [FIRST_SEED]

PARSER is text, arpa, model or binary. A case follows from its seed. Anything but a result or an
AnygramError is a failure, as is a hang.
"""

import faulthandler
import gzip
import itertools
import json
import random
import sys
import tempfile
import time
import traceback
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
from uses import LINES, small_models, use

import anygram as ag
from anygram.formats import native

HANG = 60  # seconds
BINARIES = sorted((Path(__file__).parents[1] / "binaries").glob("*.bin"))
PIECES = [
    *(bytes([byte]) for byte in b'\0\t\n\r "\\{}[],:>@+-=\x1b\x80\xc3\xff'),
    *rb"<s> </s> <unk> nan inf -inf 1e999 -99 0 4294967296 99999999999999999999 null".split(),
    *rb'\data\ \end\ \2-grams: \ud800 \u0000 \u12 "text":'.split(),
    *(b"\xef\xbb\xbf", b"\xff\xfe", b"\xed\xa0\x80", b"\xf0\x9f\x98\x80", b"\r\n", b"ngram 4=1\n"),
]
VALUES = [None, True, -1, 0, 1, 2, 64, 255, 256, 2**31, 2**63, 10**30, 0.5, 1e308, "", "x", [], {}]
VALUES += [float("nan"), float("inf"), [0], [[]]]
PLAIN = "\n".join([*LINES[:12], "", 'Mr. Fox said: "Go!" 猫']).encode()
FASTA = b">one\nACGTNNACGT\nacgu\n>two words\nGGCA-T\n"
SAMPLES = [(unit, "txt", PLAIN) for unit in ("word", "prose", "char", "byte")] + [
    ("id", "txt", b"1 2 3\n40 2 1 1\n"),
    ("dna", "fa", FASTA),
    ("dna", "fq", b"@one\nACGT\n+\nIIII\n@two\nGGNA\n+\n@III\n"),
    ("protein", "fa", FASTA + b">three\nMKVLW*\n"),
    ("word", "jsonl", b'{"a":[1,{"b":null}],"text":"the \\"cat\\"\\n\\ud83d\\ude00"}\n' * 3),
]


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 2, 4, 16])):
        at, other = rng.randint(0, len(data)), rng.randint(0, len(data))
        lines = data.split(b"\n")
        match rng.randrange(7):
            case 0:
                data[at : at + 1] = rng.randbytes(1)
            case 1:
                data[at : at + rng.randrange(4)] = rng.choice(PIECES)
            case 2:
                del data[at : at + rng.choice([1, 8, len(data)])]
            case 3:
                data[at:at] = data[other : other + rng.randrange(40)] * rng.choice([1, 1, 300])
            case 4:
                lines[rng.randrange(len(lines))] = rng.choice(lines)
                data = bytearray(b"\n".join(lines))
            case _:
                line = rng.randrange(len(lines))
                words = lines[line].split() or [b""]
                words[rng.randrange(len(words))] = rng.choice([*PIECES, *rng.choice(lines).split()])
                lines[line] = b" ".join(words)
                data = bytearray(b"\n".join(lines))
    return bytes(data)


def text_case(rng, models, folder):
    unit, suffix, sample = rng.choice(SAMPLES)
    path, data = folder / f"text.{suffix}", mutated(sample, rng)
    path.write_bytes(mutated(gzip.compress(data, mtime=0), rng) if rng.random() < 0.05 else data)
    if suffix == "jsonl":
        skip = rng.choice([None, len])
        ag.score_file(models["kn"], path, folder / "scores.jsonl", on_malformed=skip)
        return
    corpus = ag.read(path, unit=unit, encoding=rng.choice([None, None, "latin-1", "utf-16"]))
    if rng.random() < 0.5:
        model = ag.VPYLM.train(corpus, sweeps=2)
    else:
        model = ag.KneserNey.train(corpus, rng.randint(1, 5))
    model.evaluate(corpus)
    model.surprisal(path)
    ag.score_file(model, path, folder / "scores.tsv")


def arpa_case(rng, models, folder):
    path = folder / "model.arpa"
    models[rng.choice(["kn", "hpylm", "backoff"])].save(path)
    path.write_bytes(mutated(path.read_bytes(), rng))
    use(ag.load(path), folder)


def slots(value):
    """Every (container, key) in a JSON value."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def damaged_array(array, rng):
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


def model_case(rng, models, folder):
    path = folder / "model.anygram"
    rng.choice(list(models.values())).save(path)
    description, arrays, _ = native.read(path)
    choice = rng.random()
    if choice < 0.3:
        container, key = rng.choice(list(slots(description)))
        container[key] = rng.choice(VALUES)
        if rng.random() < 0.2:
            del container[key]
    elif choice < 0.9:
        name = rng.choice([*arrays, *(name for name in arrays if "cells" in name)])
        arrays[name] = damaged_array(arrays[name], rng)
    native.write(path, description, arrays)
    if choice >= 0.9:
        data = path.read_bytes()
        body = 8 + int.from_bytes(data[:8], "little")
        header = json.loads(data[8:body])
        container, key = rng.choice(list(slots(header)))
        container[key] = rng.choice(VALUES)
        text = json.dumps(header, separators=(",", ":")).encode().ljust(body - 8)
        path.write_bytes(len(text).to_bytes(8, "little") + text + data[body:])
    use(ag.load(path, verify=rng.random() < 0.5), folder)


def binary_case(rng, models, folder):
    data = bytearray(rng.choice(BINARIES).read_bytes())
    for _ in range(rng.choice([1, 1, 2, 8, 64])):
        at = rng.randrange(88, 180) if rng.random() < 0.1 else rng.randrange(len(data))
        size = rng.choice([1, 1, 4, 8, 100])
        data[at : at + size] = rng.choice([rng.randbytes(size), bytes(size), b"\xff" * size])
    (folder / "model.bin").write_bytes(data)
    use(ag.load(folder / "model.bin", verify=rng.random() < 0.3), folder)


def main(name, seconds, first=0):
    case = {"text": text_case, "arpa": arpa_case, "model": model_case, "binary": binary_case}[name]
    mapped = native._mapped
    native._mapped = lambda *where: mapped(*where).copy()  # a sanitiser sees overruns on the heap
    warnings.simplefilter("ignore")
    models, failures = small_models(), set()

    def report(error):
        place = (type(error), *map(str, traceback.extract_tb(error.__traceback__)[-1:]))
        if place not in failures:
            failures.add(place)
            print(f"seed {seed}:", *traceback.format_exception(error, limit=-3), flush=True)

    sys.unraisablehook = lambda event: report(event.exc_value)
    end = time.monotonic() + float(seconds)
    with tempfile.TemporaryDirectory(prefix=f"fuzz-{name}-") as folder:
        for seed in itertools.count(int(first)):
            Path(folder, "seed").write_text(str(seed))  # a crash leaves it behind, with the input
            faulthandler.dump_traceback_later(HANG, exit=True)
            try:
                with suppress(ag.AnygramError):
                    case(random.Random(seed), models, Path(folder))
            except Exception as error:
                report(error)
            if time.monotonic() > end:
                break
    print(f"{name}: {seed - int(first) + 1} cases, {len(failures)} distinct failures")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
