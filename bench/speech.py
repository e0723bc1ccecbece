"""anygram.ctc beside ctc-beam-decoder and pyctcdecode, and our default model beside a 4-gram.

    python bench/speech.py CORPUS LOGITS [--work FOLDER]

LOGITS is the folder that make_speech.py wrote. It needs KenLM's programs, and
`pip install --no-deps ctc-beam-decoder pyctcdecode pygtrie`. Every decoder has a beam of 100 and
weights tuned for it on tune.npz, and is timed on one thread.
"""

import argparse
import logging
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import ctc_beam_decoder
import numpy as np
import pyctcdecode
from measure import best, compare, heading, process, row

import anygram as ag
from anygram import ctc
from anygram.ctc.tuning import best_weights

HOT_WORDS = 200
RESAMPLES = 10_000
Decode = Callable[[np.ndarray], str]


class Speech:
    """Utterances, in lower case like the corpus, since the peers do not match cases."""

    def __init__(self, path: Path) -> None:
        saved = np.load(path)
        self.logits = np.split(saved["log_probs"], np.cumsum(saved["lengths"])[:-1])
        self.labels = [label.lower() for label in saved["labels"]]
        self.references = [text.lower() for text in saved["references"]]
        self.words = sum(len(text.split()) for text in self.references)

    def errors(self, decode: Decode) -> np.ndarray:
        with ThreadPoolExecutor(2) as pool:
            pairs = zip(self.references, pool.map(decode, self.logits), strict=True)
            return np.array([ctc.word_errors(said.split(), heard.split()) for said, heard in pairs])

    def seconds(self, decode: Decode, repeats: int) -> float:
        return best(lambda: list(map(decode, self.logits)), repeats)


def compare_errors(name: str, speech: Speech, ours: np.ndarray, theirs: np.ndarray) -> None:
    """The interval is of the ratio, from resampling utterances in pairs."""
    draws = np.random.default_rng(0).integers(len(ours), size=(RESAMPLES, len(ours)))
    low, high = np.percentile(ours[draws].sum(1) / theirs[draws].sum(1), [2.5, 97.5])
    rates = (f"{100 * errors.sum() / speech.words:.2f}%" for errors in (ours, theirs))
    ratio = f"{ours.sum() / theirs.sum():.3f}"
    row(f"{name}, {speech.words:,} words", *rates, ratio, f"{low:.3f} to {high:.3f}")


def main(corpus: Path, logits: Path, work: Path) -> None:
    logging.disable(logging.WARNING)
    tuning = Speech(logits / "tune.npz")
    tests = {name: Speech(logits / f"{name}.npz") for name in ("noisy", "clean")}
    arpa, binary, default = work / "4gram.arpa", work / "4gram.bin", work / "default.anygram"
    if not binary.exists():
        process("lmplz", "-o", 4, "-S", "2G", "-T", work, stdin=corpus / "train.txt", stdout=arpa)
        process("build_binary", arpa, binary)
    if not default.exists():
        ag.train(corpus / "train.txt").save(default)

    labels, ngram = tuning.labels, ag.load(arpa)
    ours, improved = (ctc.build_ctcdecoder(labels, model) for model in (ngram, default))
    peer = partial(ctc_beam_decoder.build_ctcdecoder, labels, str(binary), list(ngram.vocabulary))
    heading("Tuning", "decoder", "alpha", "beta", "word errors", "untuned")
    # ctc-beam-decoder makes pyctcdecode's transcripts, so it can be tuned for both.
    theirs = best_weights(lambda *w: tuning.errors(peer(*w).decode).sum() / tuning.words, 0.5, 1.5)
    for name, found in (
        ("peers, 4-gram", theirs),
        ("anygram, 4-gram", ours.tune(tuning.logits, tuning.references)),
        ("anygram, default", improved.tune(tuning.logits, tuning.references)),
    ):
        row(name, *found[:2], *(f"{100 * rate:.2f}%" for rate in found[2:]))

    compiled = peer(*theirs[:2])
    python = pyctcdecode.build_ctcdecoder(*peer.args, *theirs[:2])
    words = sorted({w for text in tests["noisy"].references for w in text.split() if len(w) > 4})
    hot = np.random.default_rng(0).choice(words, HOT_WORDS, replace=False).tolist()
    heading("Time", "path", "anygram", "peer", "ratio", "the peer is")
    for name, speech in tests.items():
        plain, other = speech.seconds(ours.decode, 3), speech.seconds(compiled.decode, 2)
        compare(f"{name}, 4-gram", plain, other, note="ctc-beam-decoder")
        slower = speech.seconds(improved.decode, 2)
        compare(f"{name}, default model", slower, other, note="ctc-beam-decoder, 4-gram")
        warm = speech.seconds(partial(ours.decode, hotwords=hot), 3)
        compare(f"{name}, {HOT_WORDS} hot words", warm, plain, note="anygram with none")

    heading("Word errors", "path", "first", "second", "ratio", "95% interval")
    for name, speech in tests.items():
        errors = speech.errors(ours.decode)
        others = {
            "4-gram; no model": (errors, speech.errors(ctc.build_ctcdecoder(labels).decode)),
            "anygram; pyctcdecode": (errors, speech.errors(python.decode)),
            "default model; 4-gram": (speech.errors(improved.decode), errors),
        }
        for pair, found in others.items():
            compare_errors(f"{pair}: {name}", speech, *found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("logits", type=Path)
    parser.add_argument("--work", type=Path, help="keep the models here, to reuse them")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.work or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        main(arguments.corpus, arguments.logits, folder)
