"""Back-off models: those read from ARPA files, pruned, or mixed into one."""

from collections.abc import Mapping
from typing import Any, Self

from anygram.corpus import Tokenizer
from anygram.formats.files import FileName
from anygram.models.tree import TreeModel
from anygram.ngrams import arpa_reading
from anygram.ngrams.freezing import freeze
from anygram.ngrams.tables import Tables


class Backoff(TreeModel):
    """A listed n-gram has its own probability; any other backs off to a shorter context."""

    kind = "backoff"

    @classmethod
    def from_tables(
        cls,
        tokenizer: Tokenizer,
        tables: Tables,
        threads: int | None = None,
        recorded: Mapping[str, Any] | None = None,
    ) -> Self:
        """The model of some tables, whose list it empties. `recorded` joins its settings."""
        frozen = freeze(tables, threads)
        return cls(tokenizer, {**(recorded or {}), **frozen.settings}, frozen.arrays)

    @classmethod
    def from_arpa(cls, path: FileName, threads: int | None = None) -> Self:
        """The model of an ARPA file, which scores as KenLM does."""
        vocabulary, tables = arpa_reading.read(path, threads=threads)
        return cls.from_tables(Tokenizer.for_words(vocabulary, verbatim=True), tables, threads)
