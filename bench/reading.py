"""Reading prose, scoring one tuple, and CCNet's normaliser and pieces."""

import io
import unicodedata
from itertools import islice

import sentencepiece
from measure import best, compare, heading
from workbench import Bench

import anygram as ag
from anygram.corpus.normalising import ccnet


def unaccented(text: str) -> str:
    """The slowest step of CCNet's normaliser in Python, so a lower bound on its time."""
    return "".join(c for c in unicodedata.normalize("NFD", text) if unicodedata.category(c) != "Mn")


def main(bench: Bench) -> None:
    train = bench.train
    heading("Reading", "path", "this", "against", "ratio", "note")
    words = best(lambda: ag.read(train))
    compare("as prose", best(lambda: ag.read(train, unit="prose")), words, note="against words")

    with train.open(encoding="utf-8") as file:
        lines = list(islice(file, 40_000))
    model = bench.model("default")
    strings = [line.strip() for line in lines]
    tuples = [tuple(line.split()) for line in lines]
    times = [best(lambda given=given: list(map(model.score, given))) for given in (tuples, strings)]
    compare("score, a tuple a call", *times, note="against a string; at most 1.5")

    documents = ["É " + "".join(lines[k : k + 20]) for k in range(0, len(lines), 20)]
    times = [best(lambda step=step: list(map(step, documents))) for step in (ccnet, unaccented)]
    compare("normalize=ccnet", *times, note="against one of its steps in Python")

    stream = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines[:10_000]), model_writer=stream, vocab_size=4000, minloglevel=2
    )
    pieces = sentencepiece.SentencePieceProcessor(model_proto=stream.getvalue())
    tokenizer = ag.read(documents[:9], unit=pieces, normalize="ccnet").tokenizer
    normalised = list(map(ccnet, documents))
    ours = best(lambda: tokenizer.texts(documents, threads=1))
    alone = best(lambda: pieces.encode(normalised, num_threads=1))
    compare("raw text to ids, one thread", ours, alone, note="against SentencePiece alone")
