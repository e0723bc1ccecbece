"""anygram beside KenLM and markovify, on one corpus. A ratio below 1 means that anygram wins."""

import json
import re
import sys
from typing import Any

from measure import anygram, best, compare, heading, megabytes, process, row
from workbench import Bench

import anygram as ag
from anygram.inference import scoring

JSONL_BYTES = 1e9
COLUMNS = "path", "anygram", "peer", "ratio", "note"
KENLM_FILTER = """
import json, kenlm, sys
model = kenlm.Model(sys.argv[1])
for line in sys.stdin:
    row = json.loads(line)
    row["perplexity"] = model.perplexity(row["text"])
    sys.stdout.write(json.dumps(row) + "\\n")
"""


def training(bench: Bench) -> None:
    heading("Training, text to saved model; the peer is lmplz plus build_binary", *COLUMNS)
    lmplz, binary = bench.timed_kenlm()
    for name, aim in ("kn", 0.1), ("hpylm", 0.4), ("default", 0.8):
        run = bench.training(name)
        peaks = f"{run.megabytes:.0f} MB against {max(lmplz.megabytes, binary.megabytes):.0f}"
        compare(name, run.seconds, lmplz.seconds + binary.seconds, note=f"aim {aim}; {peaks}")
    run = bench.fit("kn", to="kn.arpa")
    (bench.folder / "kn.arpa").unlink()
    compare("text to ARPA; lmplz", run.seconds, lmplz.seconds, note="aim 0.5")
    run = bench.training("imported")
    compare("ARPA to model file; build_binary", run.seconds, binary.seconds, note="aim 0.5")


def accurate(bench: Bench) -> None:
    heading("Training the other presets; the peer is the default", *COLUMNS)
    for name in "25M", "accurate":
        run, plain = bench.training(name), bench.training("default")
        compare(name, run.seconds, plain.seconds, note=f"{run.megabytes:.0f} MB")


def sizes(bench: Bench) -> None:
    layouts = {"probing": "probing", "trie": "trie", "quantised trie": "q8"}
    heading("File sizes, and their ratios to KenLM's", "model", "MB", *layouts)
    theirs = [megabytes(bench.binary(layout)) for layout in layouts.values()]
    row("KenLM, MB", "", *(f"{size:.0f}" for size in theirs))
    paths = {name: bench.path(name) for name in ("kn", "hpylm", "default", "25M", "imported")}
    paths["imported, quantised"] = quantised = bench.folder / "quantised.anygram"
    bench.model("imported").save(quantised, quantize=8)
    for name, path in paths.items():
        row(name, f"{megabytes(path):.1f}", *(f"{megabytes(path) / size:.2f}" for size in theirs))


def perplexity(bench: Bench) -> None:
    heading("Test perplexity without unknown words; the peer is KenLM's 5-gram", *COLUMNS)
    theirs = bench.queried(bench.binary())
    cases = [(name, None) for name in ("kn", "hpylm", "default", "25M", "accurate")]
    for name, adapt in *cases, ("accurate", "document"):
        ours = bench.model(name).evaluate(bench.test, adapt=adapt).perplexity_excluding_oov
        note = f"{megabytes(bench.path(name)):.0f} MB" + (", adapting" if adapt else "")
        row(name, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.3f}", note)


def export(bench: Bench) -> None:
    heading("The default as ARPA; the peer is lmplz's 5-gram", *COLUMNS)
    bench = bench.lesser
    anygram("export", bench.path("default"), arpa := bench.folder / "default.arpa")
    ours, theirs = bench.queried(arpa), bench.queried(bench.binary())
    row("test perplexity by query", f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.3f}", "")
    compare("file", megabytes(arpa), megabytes(bench.arpa()), "MB", "aim 1.3")


def querying(bench: Bench) -> None:
    import kenlm

    from anygram import kenlm as drop_in

    heading("Scoring; the peer is the kenlm module unless named", *COLUMNS)
    theirs, lines = kenlm.Model(str(bench.binary())), bench.unseen
    kn, default = bench.model("kn"), bench.model("default")
    ids = kn.tokenizer.texts(lines).ids
    ours = best(lambda: scoring.probabilities(kn.predictor, ids, 1), 5) / (len(ids) - len(lines))
    compare("ids, one thread; kenlm_benchmark", 1e9 * ours, 1e9 * _kenlm_benchmark(bench), "ns")

    def loop(model: Any) -> float:
        return best(lambda: [model.score(line) for line in lines])

    peer = loop(theirs)
    for name, model in ("order 5", kn), ("default", default):
        batch, alone = (best(lambda m=model, t=t: m.score(lines, threads=t)) for t in (None, 1))
        compare(f"list of strings, {name}", batch, peer, note=f"{alone / batch:.2f} x one thread")
    compare("one sentence a call", 1e6 * loop(kn) / len(lines), 1e6 * peer / len(lines), "us")
    ours = drop_in.Model(str(bench.path("kn")))
    words = " ".join(lines[: len(lines) // 4]).split()
    steps = (1e9 * _steps(*pair, words) for pair in ((drop_in, ours), (kenlm, theirs)))
    compare("BaseScore", *steps, unit="ns")
    ours = best(lambda: ag.load(bench.path("kn")).score(lines[0]))
    peer = best(lambda: kenlm.Model(str(bench.binary())).score(lines[0]))
    compare("load and score a sentence", 1e3 * ours, 1e3 * peer, "ms")


def filtering(bench: Bench) -> None:
    heading("Scoring JSON Lines; the peer is a loop of json and kenlm", *COLUMNS)
    path, lines = bench.work / "documents.jsonl", bench.unseen
    texts = (" ".join(lines[i : i + 10]) for i in range(0, len(lines), 10))
    rows = "".join(json.dumps({"id": i, "text": text}) + "\n" for i, text in enumerate(texts))
    with open(path, "w") as file:
        file.writelines([rows] * max(1, round(JSONL_BYTES / len(rows))))
    ours = anygram("score", bench.path("kn"), path)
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
    for name in "vpylm", "default":
        model = bench.model(name)
        compare(name, each_word(lambda m=model: m.generate(count=30_000, seed=0)), theirs, "ns")


def capped(bench: Bench) -> None:
    """For a corpus of 100 M tokens or so."""
    heading("Under a memory cap; the peer is lmplz -S 2G plus build_binary", *COLUMNS)
    peer = sum(run.seconds for run in bench.timed_kenlm("2G"))
    for name, memory in ("kn", "2G"), ("default", "4G"):
        run = bench.fit(name, "--memory", memory, "--scratch", bench.work, to="capped.anygram")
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
