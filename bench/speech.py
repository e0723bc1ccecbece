"""anygram.ctc beside ctc-beam-decoder and pyctcdecode, and our default model beside a 4-gram.

It needs --logits, and `pip install --no-deps ctc-beam-decoder pyctcdecode pygtrie`. Every decoder
has a beam of 100. Times are on one thread with the default weights, and word errors are with
weights tuned for each decoder on tune.npz.
"""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import ctc_beam_decoder
import numpy as np
import pyctcdecode
from measure import best, compare, heading, process, row
from workbench import Bench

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


def decoders(bench: Bench) -> tuple[Speech, dict[str, Speech], Any, Any, Any]:
    """Speech to tune and to test on; our decoders with a 4-gram and the default; a peer's maker."""
    if bench.logits is None:
        raise FileNotFoundError("give --logits, the folder that make_speech.py wrote")
    logging.disable(logging.WARNING)
    tuning = Speech(bench.logits / "tune.npz")
    tests = {name: Speech(bench.logits / f"{name}.npz") for name in ("noisy", "clean")}
    arpa, binary = bench.peer_file("4gram.arpa"), bench.peer_file("4gram.bin")
    if not binary.exists():
        bench.lmplz(arpa, 4)
        process("build_binary", arpa, binary)
    labels, ngram = tuning.labels, ag.load(arpa)
    ours, improved = (ctc.build_ctcdecoder(labels, m) for m in (ngram, bench.model("default")))
    peer = partial(ctc_beam_decoder.build_ctcdecoder, labels, str(binary), list(ngram.vocabulary))
    return tuning, tests, ours, improved, peer


def timing(bench: Bench) -> None:
    _, tests, ours, improved, peer = decoders(bench)
    compiled = peer()
    words = sorted({w for text in tests["noisy"].references for w in text.split() if len(w) > 4})
    hot = np.random.default_rng(0).permutation(words)[:HOT_WORDS].tolist()
    heading("Decoding speech", "path", "anygram", "peer", "ratio", "the peer is")
    for name, speech in tests.items():
        plain, other = speech.seconds(ours.decode, 2), speech.seconds(compiled.decode, 1)
        compare(f"{name}, 4-gram", plain, other, note="ctc-beam-decoder")
        slower = speech.seconds(improved.decode, 1)
        compare(f"{name}, default model", slower, other, note="ctc-beam-decoder, 4-gram")
        warm = speech.seconds(partial(ours.decode, hotwords=hot), 2)
        compare(f"{name}, {len(hot)} hot words", warm, plain, note="anygram with none")


def word_errors(bench: Bench) -> None:
    tuning, tests, ours, improved, peer = decoders(bench)
    heading("Tuning", "decoder", "alpha", "beta", "word errors", "untuned")
    # ctc-beam-decoder makes pyctcdecode's transcripts, so it can be tuned for both.
    theirs = best_weights(lambda *w: tuning.errors(peer(*w).decode).sum() / tuning.words, 0.5, 1.5)
    for name, found in (
        ("peers, 4-gram", theirs),
        ("anygram, 4-gram", ours.tune(tuning.logits, tuning.references)),
        ("anygram, default", improved.tune(tuning.logits, tuning.references)),
    ):
        row(name, *found[:2], *(f"{100 * rate:.2f}%" for rate in found[2:]))

    python = pyctcdecode.build_ctcdecoder(*peer.args, *theirs[:2])
    heading("Word errors", "path", "first", "second", "ratio", "95% interval")
    for name, speech in tests.items():
        errors = speech.errors(ours.decode)
        others = {
            "4-gram; no model": (errors, speech.errors(ctc.build_ctcdecoder(speech.labels).decode)),
            "anygram; pyctcdecode": (errors, speech.errors(python.decode)),
            "default model; 4-gram": (speech.errors(improved.decode), errors),
        }
        for pair, found in others.items():
            compare_errors(f"{pair}: {name}", speech, *found)
