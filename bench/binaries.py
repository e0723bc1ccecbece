"""KenLM's binary files, beside KenLM."""

import json
import random
import sys
import time
from pathlib import Path

import kenlm
import numpy as np
import sentencepiece
from ccnet_recipe import normalised
from measure import anygram, best, compare, heading, process, row
from workbench import LAYOUTS, Bench

import anygram as ag

PIECES = 30_000
CRAWL_BYTES = 30_000_000
STRANGE = ["Café", "naïve", "“Quoted”", "2024", "İstanbul", "猫。", "ΟΔΟΣ", "—", "…", "😀", "\t"]


def lists(bench: Bench) -> None:
    paths = {name: bench.binary(name) for name in LAYOUTS}
    lines = bench.test_lines
    heading("A list of strings on KenLM's files", "file", "anygram", "KenLM", "ratio", "note")
    for name, path in paths.items():
        ours, theirs = ag.load(path), kenlm.Model(str(path))
        errors = ours.score(lines) / np.log(10) - [theirs.score(line) for line in lines]
        error = np.max(abs(errors) / [len(line.split()) + 1 for line in lines])
        note = f"target {0.4 if name == 'probing' else 0.5}; differs by {error:.0e} a token"
        loop = best(lambda model=theirs: [model.score(line) for line in lines], 7)
        for threads in 1, 2:
            seconds = best(lambda m=ours, n=threads: m.score(lines, threads=n), 7)
            compare(f"{name}, threads={threads}", seconds, loop, note=note)
        opening = [best(lambda f=f, p=str(path): f(p)) for f in (ag.load, kenlm.Model)]
        compare(f"{name}, opening", *opening)


def crawl_models(bench: Bench) -> tuple[Path, Path]:
    """A SentencePiece model and a probing 5-gram of its pieces, made as CCNet makes them."""
    model, pieces = map(bench.peer_file, ("ccnet.bin", "sp.model"))
    if not (model.exists() and pieces.exists()):
        text = bench.train.read_text("utf-8").splitlines()
        lines = [normalised(line) for line in text]
        with open(pieces, "wb") as file:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(lines[::4]), model_writer=file, vocab_size=PIECES,
                hard_vocab_limit=False, minloglevel=2,
            )  # fmt: skip
        cut = sentencepiece.SentencePieceProcessor(model_file=str(pieces)).encode_as_pieces
        (bench.work / "pieces.txt").write_text(
            "".join(" ".join(cut(s)) + "\n" for s in lines), "utf-8"
        )
        bench.lmplz(arpa := bench.work / "pieces.arpa", text=bench.work / "pieces.txt")
        process("build_binary", arpa, model)
    return model, pieces


def write_crawl(corpus: Path, path: Path, size: int) -> list[str]:
    """Documents of held-out sentences, with capitals, accents, digits and other scripts."""
    rng, texts = random.Random(0), []
    lines = (corpus / "test.txt").read_text("utf-8").splitlines()
    with open(path, "w", encoding="utf-8") as file:
        while file.tell() < size:
            chosen = [line.capitalize() for line in rng.choices(lines, k=rng.randint(1, 40))]
            texts.append("\n".join(chosen + rng.choices(STRANGE, k=rng.randrange(3))))
            print(json.dumps({"id": len(texts), "text": texts[-1]}, ensure_ascii=False), file=file)
    return texts


def filtering(bench: Bench) -> None:
    (model, pieces), corpus, scratch = crawl_models(bench), bench.folder, bench.work
    crawl, outputs = scratch / "crawl.jsonl", [scratch / "ours.jsonl", scratch / "theirs.jsonl"]
    texts = list(map(normalised, write_crawl(corpus, crawl, CRAWL_BYTES)))
    command = ["score", model, "--tokenizer", pieces, "--normalize", "ccnet", "--threads", 2]
    ours = anygram(*command, crawl, stdout=outputs[0])
    theirs = process(
        sys.executable,
        Path(__file__).with_name("ccnet_recipe.py"),
        model,
        pieces,
        crawl,
        stdout=outputs[1],
    )
    found, expected = (
        np.array([json.loads(line)["perplexity"] for line in path.read_bytes().splitlines()])
        for path in outputs
    )
    processor = sentencepiece.SentencePieceProcessor(model_file=str(pieces))
    began = time.perf_counter()
    processor.encode(texts, num_threads=2)
    alone = time.perf_counter() - began

    heading("CCNet's filter on raw JSON Lines", "path", "anygram", "its recipe", "ratio", "note")
    note = (
        f"target 0.33; {len(found):,} perplexities differ by {abs(found / expected - 1).max():.0e}"
    )
    compare("whole process, 2 threads", ours.seconds, theirs.seconds, note=note)
    compare("SentencePiece alone, 2 threads", alone, theirs.seconds, note="the bound")
    ranked = anygram(*command, crawl, "--buckets", "30,60")
    compare("with --buckets 30,60", ranked.seconds, theirs.seconds)
    larger = anygram(*command, crawl, crawl, crawl, crawl, "--keep-best", "0.3")
    note = f"{larger.megabytes:.0f} MB to rank 4 times as much; the mapped model is included"
    row("peak memory", f"{ours.megabytes:.0f} MB", f"{theirs.megabytes:.0f} MB", "", note)
