"""Every option that changes the work done, on each kind of model, by call and by command.

A case's gap is its processor time over that of its family's first case, the plain one, on the same
model. A command's gap is its time, less that of starting up, over the same call's.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from measure import anygram, heading, row
from workbench import MODELS, Bench

import anygram as ag
from anygram.models.kinds import model_class

Options = dict[str, Any]
SIZES = 3_000, 300_000  # words to train on; a tenth as many others are scored
KINDS = "kn", "hpylm", "vpylm", "aggregate", "recurrent", "default"
SHOWN = 60  # gaps
NOISE = 0.02  # seconds, below which no time is told apart
GROWTH_SIZES, MOST_GROWTH = (100_000, 1_000_000), 12


class Family(NamedTuple):
    command: str  # TEXT, MODEL and OUT stand for files
    call: Callable[..., object]  # of the model, the text's path, a path to write, and options
    cases: list[Options]  # besides the plain one


ADAPT = [{"adapt": "sequence"}, {"adapt": "document"}]
FAMILIES = {
    "eval": Family(
        "eval MODEL TEXT", lambda m, text, _, **o: m.evaluate(text, **o), [*ADAPT, {"top": 5}]
    ),
    "score": Family("score MODEL TEXT", lambda m, text, _, **o: m.score(text, **o), ADAPT),
    "surprisal": Family(
        "surprisal MODEL TEXT --no-entropy",
        lambda m, text, _, **o: m.surprisal(text, **{"entropy": False} | o),
        [{"by": "word"}, {"entropy": True}, ADAPT[0], {"entropy": True} | ADAPT[0]],
    ),
    "predict": Family(
        "predict MODEL TEXT", lambda m, text, _, **o: m.predict_batch(text, **o), [{"top": 100}]
    ),
    "generate": Family(
        "generate MODEL --count 500 --seed 0",
        lambda m, text, _, **o: m.generate(count=500, seed=0, **o),
        [
            {"temperature": 0.8},
            {"temperature": 1.3},
            {"top_k": 40},
            {"top_p": 0.9},
            {"min_length": 20},
            {"max_length": 20, "whole": True},
            {"orders": True},
        ],
    ),
    "orders": Family("orders MODEL TEXT", lambda m, text, _, **o: m.orders(text, **o), []),
    "phrases": Family("phrases MODEL", lambda m, *_, **o: m.phrases(**o), [{"top": 1000}]),
    "save": Family(
        "export MODEL OUT.anygram",
        lambda m, _, out, **o: m.save(f"{out}.anygram", **o),
        [{"quantize": 8}],
    ),
    "export": Family(
        "export MODEL OUT.arpa",
        lambda m, _, out, **o: m.save(f"{out}.arpa", **o),
        [{"order": 3}, {"memory": "128M"}],
    ),
    "prune": Family(
        "prune MODEL -o OUT.anygram --threshold 1e-6",
        lambda m, *_, **o: ag.prune(m, 1e-6, **o),
        [{"order": 3}],
    ),
}
READING = [{"unit": "char"}, {"unit": "prose"}, {"lowercase": True}, {"min_count": 2}]
TRAINING: dict[str, list[Options]] = {
    "kn": [*READING, {"order": 9}, {"normalize": "ccnet"}, {"memory": "200M"}],
    "hpylm": [{"order": 9}, {"memory": "200M"}],
    "vpylm": [{"order": 5}, {"unit": "char"}],
    "aggregate": [{"classes": 256}, {"smoothing": 0}],
    "recurrent": [{"order": 3}, {"unit": "char"}],
    "default": [{"order": 3}, {"max_size": "2M"}, {"unit": "char"}, {"preset": "accurate"}],
}
# What no family covers: the other commands, and the ways to select and to write. In this order.
COMMANDS = [
    "train TEXT -o MODEL --model vpylm --keep-text",
    *(f"score MODEL TEXT --with-text -o OUT.{end}" for end in ("jsonl", "parquet", "xlsx")),
    "score MODEL TEXT --keep-best 30% --histogram OUT.png",
    "score MODEL TEXT --buckets 30,60 --with-text -o OUT.csv",
    "score MODEL TEXT --against MODEL",
    "score MODEL TEXT --normalize ccnet",
    "train OUT.xlsx --field text -o OUT.anygram --model kn",
    *(f"surprisal MODEL TEXT -o OUT.rows.{end}" for end in ("jsonl", "parquet", "csv.gz")),
    "surprisal MODEL TEXT --by word",
    "surprisal MODEL TEXT --window 50",
    "surprisal MODEL TEXT --window 50 --plot OUT.png",
    "orders MODEL TEXT",
    "orders MODEL TEXT -o OUT.tsv --histogram OUT.png",
    "generate MODEL --count 500 --seed 0 --max-copy 5",
    "tree MODEL --plot OUT.png",
    "export MODEL OUT.arpa.gz",
    "mix MODEL OUT.anygram -o OUT.mixed.anygram --valid TEXT",
    "folds TEXT --model kn",
    "folds TEXT --model kn --by word -o OUT.tsv",
    "classes TEXT",
    "classify train OUT.csv --field text --label bucket --model kn -o OUT.labels.anygram",
    "classify predict OUT.labels.anygram TEXT",
]


class Timing(NamedTuple):
    gap: float
    case: str
    seconds: float
    neighbour: str


def gaps(bench: Bench) -> None:
    warnings.simplefilter("ignore", ag.ApproximationWarning)
    heading("The matrix, in processor seconds", "case", "call", "command")
    with open(bench.train, encoding="utf-8") as file:
        lines = file.readlines(16 * max(SIZES))
    words = np.cumsum([len(line.split()) for line in lines])
    train, text = bench.work / "matrix.train.txt", bench.work / "matrix.text.txt"
    found: list[Timing] = []
    for size in SIZES:
        first, second = words.searchsorted([size, 1.1 * size])
        train.write_text("".join(lines[:first]), "utf-8")
        text.write_text("".join(lines[first:second]), "utf-8")
        for kind in KINDS:
            found += _timings(f"{size:,} words, {kind}", kind, train, text)
    heading("The worst gaps", "gap", "case", "seconds", "against")
    for gap, case, seconds, neighbour in sorted(found, reverse=True)[:SHOWN]:
        row(f"{gap:.1f}", case, f"{seconds:.2f}", neighbour)


def _timings(name: str, kind: str, train: Path, text: Path) -> Iterator[Timing]:
    path, out = train.with_name("matrix.anygram"), train.with_name("matrix.out")
    files = {"MODEL": path, "TEXT": text, "OUT": out, "TRAIN": train}
    anygram("train", train, "-o", path, *MODELS[kind].split())
    startup = anygram("info", path).processor_seconds
    trainer = ag.train if kind == "default" else model_class(kind).train
    training = Family(
        f"train TRAIN -o OUT.anygram {MODELS[kind]}",
        lambda *_, **o: trainer(train, progress=False, **o).save(f"{out}.anygram"),
        TRAINING[kind],
    )
    for family, (command, call, cases) in {"train": training, **FAMILIES}.items():
        plain = None
        for options in {}, *cases:
            case = " ".join([f"{name}: {family}", *_flags(options)])
            work, began = partial(call, ag.load(path), text, out, **options), time.process_time()
            try:
                work()
            except ag.OptionError:  # it does not apply to this kind of model
                continue
            seconds = time.process_time() - began
            whole = anygram(*_filled(command, files), *_flags(options)).processor_seconds
            row(case, f"{seconds:.3f}", f"{whole:.2f}")
            plain = plain or max(seconds, NOISE)
            yield Timing(seconds / plain, case, seconds, "the plain call")
            yield Timing((whole - startup) / max(seconds, startup), case, whole, "the same call")


def growth(bench: Bench) -> None:
    files = _growth_heading(bench)
    for inputs in zip(*(_inputs(bench.train, size) for size in GROWTH_SIZES), strict=True):
        name, unit, _ = inputs[0]
        for paths, (_, _, text) in zip(files, inputs, strict=True):
            paths["TEXT"].write_text(text, "utf-8")
        commands = [f"train TEXT -o MODEL --unit {unit} {MODELS[kind]}" for kind in KINDS]
        commands += [family.command for family in FAMILIES.values()]
        for command in [*commands, "eval MODEL TEXT --adapt document"]:
            _growth_row(name, command, files)


def commands(bench: Bench) -> None:
    files = _growth_heading(bench)
    for paths, size in zip(files, GROWTH_SIZES, strict=True):
        paths["TEXT"].write_text(next(_inputs(bench.train, size))[2], "utf-8")
    for command in COMMANDS:
        _growth_row("words", command, files)


def _growth_heading(bench: Bench) -> list[dict[str, Path]]:
    """Returns the files for each size."""
    columns = "input", "command", "time", "memory", "x 10: time", "x 10: memory", ""
    heading(f"Whole processes on {GROWTH_SIZES[1]:,} symbols, and beside a tenth of them", *columns)
    return [{k: bench.work / f"{n}.{k}" for k in ("TEXT", "MODEL", "OUT")} for n in GROWTH_SIZES]


def _growth_row(name: str, command: str, files: list[dict[str, Path]]) -> None:
    few, many = (anygram(*_filled(command, paths)) for paths in files)
    ratios = many.processor_seconds / few.processor_seconds, many.megabytes / few.megabytes
    figures = f"{many.processor_seconds:.2f} s", f"{many.megabytes:.0f} MB"
    verdict = "TOO STEEP" if max(ratios) > MOST_GROWTH else ""
    row(name, command, *figures, *(f"{ratio:.1f}" for ratio in ratios), verdict)


def _flags(options: Options) -> list[str]:
    pairs = ((f"--{name.replace('_', '-')}", value) for name, value in options.items())
    return [str(word) for pair in pairs for word in pair if word is not True]


def _filled(command: str, files: dict[str, Path]) -> list[str]:
    parts = (word.partition(".") for word in command.split())
    return [f"{files.get(stem, stem)}{dot}{suffix}" for stem, dot, suffix in parts]


def _inputs(train: Path, count: int) -> Iterator[tuple[str, str, str]]:
    """Text of several shapes, each of about `count` symbols: its name, its unit, and itself."""
    with open(train, encoding="utf-8") as file:
        text = file.read(8 * count)
    words, random = text.split()[:count], np.random.default_rng(0)
    yield "words", "word", text[: len(" ".join(words))]
    yield "one long line", "word", " ".join(words)
    yield "a word a line", "word", "\n".join(words)
    yield "characters", "char", text[:count]
    yield "random DNA", "dna", ">one\n" + "".join(random.choice(list("ACGT"), count))
    ids = random.zipf(1.2, (count // 100, 100)) % 50_000
    yield "Zipfian ids", "id", "\n".join(" ".join(map(str, line)) for line in ids.tolist())
    yield "one line repeated", "word", (" ".join(words[:10]) + "\n") * (count // 10)
    yield "one symbol repeated", "char", "a" * count
