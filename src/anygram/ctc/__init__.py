"""Decoding the output of CTC speech models, with pyctcdecode's interface."""

from anygram.ctc.alphabet import Alphabet
from anygram.ctc.decoder import BeamSearchDecoderCTC, build_ctcdecoder
from anygram.ctc.language_model import LanguageModel
from anygram.ctc.stream import Beam, Stream, Word
from anygram.ctc.tuning import Tuning, word_errors
from anygram.integrations import standing_in

__all__ = [
    "Alphabet",
    "Beam",
    "BeamSearchDecoderCTC",
    "LanguageModel",
    "Stream",
    "Tuning",
    "Word",
    "build_ctcdecoder",
    "stand_in",
    "word_errors",
]


def stand_in() -> None:
    """Makes `import pyctcdecode` and `import kenlm` give ours, here and in child processes."""
    standing_in.stand_in("kenlm", "pyctcdecode")
