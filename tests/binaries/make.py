"""Makes the files in this folder, and records KenLM's scores. Needs its programs and its module."""

import gzip
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import kenlm
import sentencepiece

HERE = Path(__file__).parent
KINDS = {
    "probing": "probing",
    "trie": "trie",
    "quantised": "-q 4 -b 3 trie",
    "compressed": "-a 255 trie",
    "both": "-q 5 -b 4 -a 2 trie",
}
PARTS = ["the a", "old grey", "cat émeu hippopotamus", "saw fed", "the", "cat 猫", "today twice"]


def sentences(count, seed):
    rng = random.Random(seed)
    return [
        " ".join(rng.choice(part.split()) for part in PARTS if rng.random() < 0.8)
        for _ in range(count)
    ]


def sections(order, *options, lines=None):
    """The lines of an ARPA file of the sentences, order by order."""
    command = ["lmplz", "-S", "200M", "--discount_fallback", "-o", str(order), *options]
    text = "\n".join(lines or sentences(40, 0)) + "\n"
    arpa = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
    return [block.splitlines()[1:] for block in arpa.decode().split("\n\n")[1:-1]]


def with_gaps(levels):
    """Without some n-grams that are suffixes of others, as SRILM prunes. Contexts must stay."""
    rng = random.Random(26)  # one of the few seeds at which a trie gets a false dead end
    for level in range(len(levels) - 1, 0, -1):
        longer = levels[level + 1] if level + 1 < len(levels) else []
        contexts = {line.split("\t")[1].rpartition(" ")[0] for line in longer}
        levels[level] = [
            line for line in levels[level] if line.split("\t")[1] in contexts or rng.random() < 0.4
        ]
    return levels


def write_arpa(path, levels):
    lines = ["\\data\\", *(f"ngram {n}={len(level)}" for n, level in enumerate(levels, 1))]
    for n, level in enumerate(levels, 1):
        lines += ["", f"\\{n}-grams:", *level]
    path.write_text("\n".join([*lines, "", "\\end\\", ""]), "utf-8")
    return path


def cases(folder):
    """Yields each file's name, its n-grams and the options that build it."""
    for kind, options in KINDS.items():
        for order in range(2, 7):
            yield f"{kind}-{order}", sections(order), options
        yield f"{kind}-gaps", with_gaps(sections(5)), f"-p 3 {options}"
    yield "quantised-dead-end", with_gaps(sections(5)), "-q 3 trie"
    words, *rest = sections(3)
    for kind in "probing", "trie":
        yield f"{kind}-8", sections(8), kind
        yield f"{kind}-pruned", sections(4, "--prune", "0", "1", "2"), kind
        yield f"{kind}-no-unk", [words[1:], *rest], kind
        yield f"{kind}-twice", [[*words[:2], "-3\t</s>\t-0.5", *words[2:]], *rest], kind
    yield "probing-tight", sections(3), "-p 1.001 probing"
    lower = [write_arpa(folder / f"{order}.arpa", sections(order)) for order in (1, 2)]
    yield "probing-rest", sections(3), f"-r '{lower[0]} {lower[1]}' probing"
    yield "wordless", sections(2), "-v probing"


def ccnet(folder):
    """Makes a pair of models as CCNet does, and returns documents with their perplexities."""
    sys.path.append(str(HERE.parents[1] / "bench"))
    from binaries import STRANGE, normalised

    lines = [normalised(line) for line in [*sentences(60, 0), "it's 1999, (or so)."]]
    with open(HERE / "ccnet.sp.model", "wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines), model_writer=file, vocab_size=45, minloglevel=2,
            hard_vocab_limit=False, normalization_rule_name="identity",
        )  # fmt: skip
    cut = sentencepiece.SentencePieceProcessor(model_file=str(HERE / "ccnet.sp.model")).encode
    lines.append("the 😀 cat")  # a piece that only the n-grams know
    levels = sections(4, lines=[" ".join(cut(line, out_type=str)) for line in lines])
    arpa = write_arpa(folder / "pieces.arpa", levels)
    subprocess.run(["build_binary", arpa, HERE / "ccnet.bin"], capture_output=True, check=True)
    model, documents = kenlm.Model(str(HERE / "ccnet.bin")), []
    odd = [*STRANGE, "", " \r\n\n", "<s> </s> <unk>", "a\xa0b\u2028c", "😀猫😀", "１２，x", "a\0b"]
    for first, second, mark in zip(sentences(99, 2), sentences(99, 3), odd, strict=False):
        for text in mark, f"  {first.title()} {mark}\n{second}\n":
            line = " ".join(cut(normalised(text), out_type=str))
            documents.append([text, 10 ** (-model.score(line) / (len(line.split()) + 1))])
    return documents


def main():
    texts = [
        *sentences(22, 0),
        *sentences(127, 1)[-12:],
        "",
        "the zebra saw the <unk> cat",
        "猫 猫 a",
    ]
    scores = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, levels, options in cases(Path(scratch)):
            arpa, binary = write_arpa(Path(scratch, "model.arpa"), levels), HERE / f"{name}.bin"
            command = f"build_binary -S 20M {options} {arpa} {binary}"
            subprocess.run(command, shell=True, capture_output=True, check=True)
            model = kenlm.Model(str(binary))
            scores[name] = [list(model.full_scores(text)) for text in texts]
        documents = ccnet(Path(scratch))
    del scores["wordless"]
    write_arpa(HERE / "4.arpa", sections(4))
    record = json.dumps({"texts": texts, "scores": scores, "ccnet": documents}).encode()
    (HERE / "scores.json.gz").write_bytes(gzip.compress(record, mtime=0))


if __name__ == "__main__":
    main()
