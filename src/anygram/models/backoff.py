"""Back-off models: those read from ARPA files, pruned, or mixed into one."""

from typing import Any, Self

from anygram.corpus import Tokenizer
from anygram.formats.files import FileName
from anygram.models.tree import TreeModel
from anygram.ngrams import arpa_reading
from anygram.ngrams.freezing import freeze
from anygram.ngrams.tables import Tables, linear
from anygram.symbols import START


class Backoff(TreeModel):
    """A listed n-gram has its own probability; any other backs off to a shorter context.

    Settings: `ngrams`, the count at each order, and `start_log10`, the log probability that was
    listed for <s>, which the model never predicts.
    """

    kind = "backoff"

    @classmethod
    def from_tables(
        cls, tokenizer: Tokenizer, tables: Tables, threads: int | None = None, **settings: Any
    ) -> Self:
        """The model that scores as the tables say. Further settings are only recorded."""
        cells, root = freeze(tables, threads)
        unigram = linear(tables[0].probability)
        unigram[START] = 0
        settings |= {
            "order": len(tables),
            "ngrams": [table.size for table in tables],
            "start_log10": max(float(tables[0].probability[START]), -99.0),
            "root": root,
            "logarithmic": True,
        }
        return cls(tokenizer, settings, {"cells": cells, "unigram": unigram})

    @classmethod
    def from_arpa(cls, path: FileName, threads: int | None = None) -> Self:
        """The model of an ARPA file, which scores as KenLM does."""
        vocabulary, tables = arpa_reading.read(path, threads=threads)
        return cls.from_tables(Tokenizer.for_words(vocabulary, verbatim=True), tables, threads)

    @property
    def ngrams(self) -> tuple[int, ...]:
        """The number of n-grams at each order."""
        return tuple(self.settings["ngrams"])
