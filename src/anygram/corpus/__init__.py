"""From files, strings and arrays to sequences of symbol ids."""

from anygram.corpus.options import ReadOptions, SourceOptions
from anygram.corpus.reading import Piece, Tally, read, remap, scan
from anygram.corpus.sequences import Corpus
from anygram.corpus.sources import is_batch
from anygram.corpus.tokenizer import Tokenizer
from anygram.corpus.units import UNITS
from anygram.corpus.vocabulary import Vocabulary
from anygram.formats.files import open_binary, text_chunks

__all__ = [
    "UNITS",
    "Corpus",
    "Piece",
    "ReadOptions",
    "SourceOptions",
    "Tally",
    "Tokenizer",
    "Vocabulary",
    "is_batch",
    "open_binary",
    "read",
    "remap",
    "scan",
    "text_chunks",
]
