"""anygram beside KenLM and markovify, on one corpus. A ratio below 1 means that anygram wins."""

import json
import re
import subprocess
import sys
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from measure import Run, anygram, best, compare, heading, process, row

import anygram as ag
from anygram.inference import scoring

SCORED_WORDS = 2_000_000
COLUMNS = "path", "anygram", "peer", "ratio", "note"
MODELS = {
    "kn": ["--model", "kn", "--order", 5],
    "hpylm": ["--model", "hpylm", "--order", 5],
    "vpylm": ["--model", "vpylm"],
    "recommended": [],
}
KENLM_FILTER = """
import json, kenlm, sys
model = kenlm.Model(sys.argv[1])
for line in sys.stdin:
    row = json.loads(line)
    row["perplexity"] = model.perplexity(row["text"])
    sys.stdout.write(json.dumps(row) + "\\n")
"""


class Bench:
    """The files that both tools work on. What one section makes, the others reuse."""

    def __init__(self, corpus: Path, work: Path, jsonl_bytes: int) -> None:
        self.work, self.jsonl_bytes = work, jsonl_bytes
        for name in "train", "valid", "test":
            if (source := corpus / f"{name}.txt").exists():
                # KenLM reserves <unk>, and counts blank lines.
                lines = source.read_text("utf-8").replace("<unk>", "UNKWORD").split("\n")
                kept = "".join(line + "\n" for line in lines if line.strip())
                (work / source.name).write_text(kept, "utf-8")
        self.train, self.test = work / "train.txt", work / "test.txt"

    @cached_property
    def unseen(self) -> list[str]:
        """The held-out lines, over and over."""
        files = [self.work / "valid.txt", self.test]
        lines = [line for f in files if f.exists() for line in f.read_text("utf-8").splitlines()]
        words = sum(len(line.split()) for line in lines)
        return list(islice(cycle(lines), len(lines) * SCORED_WORDS // words))

    def lmplz(self, memory: str = "4G") -> Run:
        options = "-o", 5, "-S", memory, "-T", self.work, "--discount_fallback"
        return process("lmplz", *options, stdin=self.train, stdout=self.work / "kenlm.arpa")

    def build_binary(self) -> Run:
        return process("build_binary", self.work / "kenlm.arpa", self.work / "kenlm.bin")

    def fit(self, name: str, *options: object, suffix: str = "anygram") -> Run:
        output = self.work / f"{name}.{suffix}"
        return anygram("train", self.train, "-o", output, *MODELS[name], *options)

    def model(self, name: str) -> Path:
        if not (path := self.work / f"{name}.anygram").exists():
            self.fit(name)
        return path

    def binary(self) -> Path:
        if not (path := self.work / "kenlm.bin").exists():
            self.lmplz()
            self.build_binary()
        return path


def training(bench: Bench) -> None:
    heading("Training, text to saved model; the peer is lmplz plus build_binary", *COLUMNS)
    lmplz, binary = bench.lmplz(), bench.build_binary()
    for name in MODELS:
        run = bench.fit(name)
        note = f"{run.megabytes:.0f} MB against {max(lmplz.megabytes, binary.megabytes):.0f}"
        compare(name, run.seconds, lmplz.seconds + binary.seconds, note=note)
    compare("text to ARPA; lmplz", bench.fit("kn", suffix="arpa").seconds, lmplz.seconds)
    program = "import anygram, sys; anygram.load(sys.argv[1]).save(sys.argv[2])"
    run = process(sys.executable, "-c", program, bench.work / "kenlm.arpa", bench.work / "imported")
    compare("ARPA to model file; build_binary", run.seconds, binary.seconds)


def quality(bench: Bench) -> None:
    heading("Test perplexity and file size; the peer is KenLM's probing 5-gram", *COLUMNS)
    with open(bench.test) as text:
        output = subprocess.check_output(["query", "-v", "summary", bench.binary()], stdin=text)
    theirs = float(re.findall(rb"excluding OOVs:\s*(\S+)", output)[0])
    for name in MODELS:
        ours = ag.load(bench.model(name)).evaluate(bench.test).perplexity_excluding_oov
        row(f"{name}, perplexity", f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.3f}", "")
    for name in MODELS:
        sizes = (path.stat().st_size / 1e6 for path in (bench.model(name), bench.binary()))
        compare(f"{name}, file", *sizes, unit="MB")


def querying(bench: Bench) -> None:
    import kenlm

    from anygram import kenlm as drop_in

    heading("Scoring; the peer is the kenlm module unless named", *COLUMNS)
    theirs, lines = kenlm.Model(str(bench.binary())), bench.unseen
    kn, recommended = (ag.load(bench.model(name)) for name in ("kn", "recommended"))
    ids = kn.tokenizer.texts(lines).ids
    ours = best(lambda: scoring.probabilities(kn.predictor, ids, 1), 5) / (len(ids) - len(lines))
    compare("ids, one thread; kenlm_benchmark", 1e9 * ours, 1e9 * _kenlm_benchmark(bench), "ns")

    def loop(model: Any) -> float:
        return best(lambda: [model.score(line) for line in lines])

    peer = loop(theirs)
    for name, model in ("order 5", kn), ("recommended", recommended):
        batch, alone = (best(lambda m=model, t=t: m.score(lines, threads=t), 5) for t in (None, 1))
        compare(f"list of strings, {name}", batch, peer, note=f"{alone / batch:.2f} x one thread")
    compare("one sentence a call", 1e6 * loop(kn) / len(lines), 1e6 * peer / len(lines), "us")
    ours = drop_in.Model(str(bench.model("kn")))
    words = " ".join(lines[: len(lines) // 4]).split()
    steps = (1e9 * _steps(*pair, words) for pair in ((drop_in, ours), (kenlm, theirs)))
    compare("BaseScore", *steps, unit="ns")
    ours = best(lambda: ag.load(bench.model("kn")).score(lines[0]))
    peer = best(lambda: kenlm.Model(str(bench.binary())).score(lines[0]))
    compare("load and score a sentence", 1e3 * ours, 1e3 * peer, "ms")


def filtering(bench: Bench) -> None:
    heading("Scoring JSON Lines; the peer is a loop of json and kenlm", *COLUMNS)
    path, lines = bench.work / "documents.jsonl", bench.unseen
    texts = (" ".join(lines[i : i + 10]) for i in range(0, len(lines), 10))
    rows = "".join(json.dumps({"id": i, "text": text}) + "\n" for i, text in enumerate(texts))
    with open(path, "w") as file:
        file.writelines([rows] * max(1, round(bench.jsonl_bytes / len(rows))))
    ours = anygram("score", bench.model("kn"), path)
    theirs = process(sys.executable, "-c", KENLM_FILTER, bench.binary(), stdin=path)
    name = f"{path.stat().st_size / 1e6:.0f} MB, order 5"
    compare(name, ours.seconds, theirs.seconds, note=f"{ours.megabytes:.0f} MB")
    path.unlink()


def generating(bench: Bench) -> None:
    import markovify

    heading("Generation, a word; the peer is compiled markovify, with two words of state", *COLUMNS)
    with open(bench.train, encoding="utf-8") as file:
        chain = markovify.Chain([line.split() for line in file], 2).compile(inplace=True)

    def each_word(make: Any) -> float:
        made: list[list[str]] = []
        seconds = best(lambda: made.append(make()), 2)
        return 1e9 * seconds / sum(len(text.split()) for text in made[-1])

    theirs = each_word(lambda: [" ".join(chain.walk()) for _ in range(30_000)])
    for name in "vpylm", "recommended":
        model = ag.load(bench.model(name))
        compare(name, each_word(lambda m=model: m.generate(count=30_000, seed=0)), theirs, "ns")


def capped(bench: Bench) -> None:
    """For a corpus of 100 M tokens or so."""
    heading("Under a memory cap; the peer is lmplz -S 2G plus build_binary", *COLUMNS)
    peer = bench.lmplz("2G").seconds + bench.build_binary().seconds
    for name, memory in ("kn", "2G"), ("recommended", "4G"):
        run = bench.fit(name, "--memory", memory, "--scratch", bench.work)
        compare(f"{name}, {memory}", run.seconds, peer, note=f"{run.megabytes:.0f} MB")


def _kenlm_benchmark(bench: Bench) -> float:
    """Seconds a token."""
    text, ids = bench.work / "unseen.txt", bench.work / "unseen.ids"
    text.write_text("\n".join(bench.unseen) + "\n", "utf-8")
    process("kenlm_benchmark", "-v", "-m", bench.binary(), stdin=text, stdout=ids)
    times = []
    for _ in range(3):
        output = bench.work / "benchmark.txt"
        process("kenlm_benchmark", "-q", "-t", 1, "-m", bench.binary(), stdin=ids, stdout=output)
        times += re.findall(
            r"Seconds per query excluding load.*?Wall: (\S+)", output.read_text(), re.S
        )
    return min(map(float, times))


def _steps(module: Any, model: Any, words: list[str]) -> float:
    """Seconds a word, one call at a time."""

    def walk() -> None:
        before, after, step = module.State(), module.State(), model.BaseScore
        model.BeginSentenceWrite(before)
        for word in words:
            step(before, word, after)
            before, after = after, before

    return best(walk) / len(words)
