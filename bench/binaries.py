"""KenLM's binary files, beside KenLM: python bench/binaries.py CORPUS [FOLDER]

FOLDER keeps the binaries between runs, as CORPUS's name plus .probing.bin, .trie.bin and .q8.bin.
"""

import json
import os
import random
import re
import sys
import tempfile
import time
import unicodedata
from pathlib import Path

import kenlm
import numpy as np
import sentencepiece
from measure import anygram, best, compare, heading, process, row

LAYOUTS = {"probing": "probing", "trie": "trie", "q8": "-q 8 -b 8 -a 255 trie"}
PIECES = 30_000
CRAWL_BYTES = 30_000_000
_MARKS = {",": "，、", ".": "。", '"': "„”“«»１」「《》", "'": "´’", ":": "∶：", "-": "–━►"}
_MARKS |= dict(zip("?!();~<>[]%", "？！（）；～〈〉【】％", strict=True))
_MARKS |= {
    " - ": "—",
    ". ": "．",
    "...": "…",
    "": "".join(map(chr, [*range(32), *range(127, 160)])),
}
PUNCTUATION = {ord(mark): plain for plain, marks in _MARKS.items() for mark in marks}
STRANGE = ["Café", "naïve", "“Quoted”", "2024", "İstanbul", "猫。", "ΟΔΟΣ", "—", "…", "😀", "\t"]


def normalised(text: str) -> str:
    """CCNet's steps, though by translate and not by its slower loop over the characters."""
    text = unicodedata.normalize("NFD", text.strip().lower())
    text = "".join([c for c in text if unicodedata.category(c) != "Mn"])
    return re.sub(r"\d", "0", text).translate(PUNCTUATION)


def recipe(model_path: str, pieces_path: str, crawl: str) -> None:
    """CCNet's filter in Python, from JSON Lines to JSON Lines."""
    model = kenlm.Model(model_path)
    pieces = sentencepiece.SentencePieceProcessor(model_file=pieces_path)
    with open(crawl, encoding="utf-8") as lines:
        for document in map(json.loads, lines):
            line = " ".join(pieces.encode_as_pieces(normalised(document["text"])))
            document["perplexity"] = 10 ** (-model.score(line) / (len(line.split()) + 1))
            print(json.dumps(document, ensure_ascii=False))


def build(text: Path, targets: dict[Path, str], scratch: Path) -> None:
    if missing := [target for target in targets if not target.exists()]:
        arpa = scratch / "model.arpa"
        process("lmplz", "-o", 5, "-S", "2G", "--skip_symbols", stdin=text, stdout=arpa)
        for target in missing:
            process("build_binary", "-S", "1G", *targets[target].split(), arpa, target)


def lists(corpus: Path, folder: Path, scratch: Path) -> None:
    import anygram as ag

    paths = {name: folder / f"{corpus.name}.{name}.bin" for name in LAYOUTS}
    build(corpus / "train.txt", {paths[name]: LAYOUTS[name] for name in LAYOUTS}, scratch)
    lines = (corpus / "test.txt").read_text("utf-8").splitlines()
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


def crawl_models(corpus: Path, folder: Path, scratch: Path) -> tuple[Path, Path]:
    """A SentencePiece model and a probing 5-gram of its pieces, made as CCNet makes them."""
    model, pieces = (folder / f"{corpus.name}.{end}" for end in ("ccnet.bin", "sp.model"))
    if not (model.exists() and pieces.exists()):
        text = (corpus / "train.txt").read_text("utf-8").splitlines()
        lines = [normalised(line) for line in text]
        with open(pieces, "wb") as file:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(lines[::4]), model_writer=file, vocab_size=PIECES,
                hard_vocab_limit=False, minloglevel=2,
            )  # fmt: skip
        cut = sentencepiece.SentencePieceProcessor(model_file=str(pieces)).encode_as_pieces
        (scratch / "pieces.txt").write_text(
            "".join(" ".join(cut(s)) + "\n" for s in lines), "utf-8"
        )
        build(scratch / "pieces.txt", {model: "probing"}, scratch)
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


def filtering(corpus: Path, folder: Path, scratch: Path) -> None:
    model, pieces = crawl_models(corpus, folder, scratch)
    crawl, outputs = scratch / "crawl.jsonl", [scratch / "ours.jsonl", scratch / "theirs.jsonl"]
    texts = list(map(normalised, write_crawl(corpus, crawl, CRAWL_BYTES)))
    command = ["score", model, "--tokenizer", pieces, "--normalize", "ccnet", "--threads", 2]
    ours = anygram(*command, crawl, stdout=outputs[0])
    theirs = process(sys.executable, __file__, "--recipe", model, pieces, crawl, stdout=outputs[1])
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


def main(corpus: str, folder: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.makedirs(folder or scratch, exist_ok=True)
        for section in lists, filtering:
            section(Path(corpus), Path(folder or scratch), Path(scratch))


if __name__ == "__main__":
    recipe(*sys.argv[2:]) if sys.argv[1] == "--recipe" else main(*sys.argv[1:])
