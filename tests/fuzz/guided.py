"""Fuzzes the reader of KenLM's binaries, guided by coverage. Needs atheris.

    python tests/fuzz/guided.py NEW_FOLDER tests/binaries -max_total_time=300

To be guided through the kernels too, build them with clang and
-fsanitize=address,undefined,fuzzer-no-link, and preload atheris's asan_with_fuzzer.so.
"""

import sys
from contextlib import suppress

import atheris
import numpy as np

with atheris.instrument_imports(include=["anygram.formats.kenlm", "anygram.ngrams.kenlm_reading"]):
    from anygram.models import kenlm_binary

import anygram as ag
from anygram import kenlm
from anygram.formats import kenlm as layouts

TEXTS = ["the old cat saw the cat today", "a grey émeu fed the 猫 twice", "", "the zebra <s> a"]


def case(data):
    kenlm_binary.file_bytes = lambda path: data
    with suppress(ag.FormatError):
        kenlm_binary.KenLMBinary.open("model.bin")
    with suppress(ag.AnygramError):
        model = kenlm_binary.KenLMBinary.open("model.bin", verify=False)
        assert not np.isnan(model.score(TEXTS, threads=1)).any()
        model.distribution("the old cat saw")
        list(kenlm.Model(model).full_scores(TEXTS[1]))
        model.tables(threads=1)


# Each section gets an allocation of its own, so that a sanitiser sees a read past its end.
take = layouts._Cursor.take
layouts._Cursor.take = lambda *arguments: take(*arguments).copy()
atheris.Setup(sys.argv, case)
atheris.Fuzz()
