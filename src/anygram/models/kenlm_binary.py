"""A binary file from KenLM's build_binary, scored where it lies."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

import numpy as np

from anygram._core.binaries.probing import Probing
from anygram._core.binaries.trie import Trie
from anygram.corpus import Tokenizer
from anygram.errors import AnygramError, FileError, FormatError, OptionError, check_integer
from anygram.formats import kenlm
from anygram.formats.files import FileName
from anygram.formats.mapped import file_bytes
from anygram.models.backoff import Backoff
from anygram.models.base import Model
from anygram.models.settings import BinarySettings
from anygram.ngrams import kenlm_reading
from anygram.ngrams.tables import Tables
from anygram.symbols import MAX_ORDER, Array

SAMPLED, SAMPLE_BYTES = 16, 4096  # stretches by which a pickle knows its file again


class KenLMBinary(Model):
    """A back-off model in one of KenLM's layouts, which scores as KenLM does.

    Arrays: `file`, its bytes, and `ids`, the file's id for each symbol.
    Settings: `path`, while the bytes are those of a file of their own.
    """

    kind = "kenlm"
    settings: BinarySettings
    predictor: Probing | Trie

    @classmethod
    def open(cls, path: FileName, verify: bool = True) -> Self:
        """Maps a file. Its n-grams have no checksum, so `verify` inspects a sample of them."""
        contents = np.frombuffer(file_bytes(path), np.uint8)
        with _explained(path):
            vocabulary, ids = kenlm_reading.words(kenlm.layout(contents))
            tokenizer = Tokenizer.for_words(vocabulary, verbatim=True)
            model = cls(tokenizer, {"path": os.path.realpath(path)}, {"file": contents, "ids": ids})
            if verify:
                kenlm_reading.inspect(model._layout, model.predictor)
        return model

    def _compile(self) -> Probing | Trie:
        layout = self._layout = kenlm.layout(self.arrays["file"])
        if layout.tables:
            return Probing(self.arrays["ids"], layout.unigrams, layout.tables)
        return Trie(self.arrays["ids"], layout.unigrams, layout.levels)

    @property
    def order(self) -> int:
        """The length of the longest n-gram."""
        return len(self.ngrams)

    @property
    def ngrams(self) -> tuple[int, ...]:
        """The number of n-grams at each order."""
        return self._layout.ngrams

    def tables(self, order: int | None = None, threads: int | None = None) -> Tables:
        """The n-grams, up to an order. Only a trie can list them."""
        name = self.settings.get("path", "the model")
        if not isinstance(self.predictor, Trie):
            raise OptionError(
                f"{name} is in KenLM's probing layout, which holds hashes and cannot list its"
                " n-grams; use the ARPA file that it was built from, or a trie"
            )
        order = self.order if order is None else check_integer("order", order, 1, MAX_ORDER)
        with _explained(name):
            return kenlm_reading.trie_tables(
                self._layout, self.predictor, self.arrays["ids"], min(order, self.order), threads
            )

    def for_file(self, threads: int | None = None) -> Model:
        """A trie is saved as a tree of our own. Hash tables can only be saved as they are."""
        if not isinstance(self.predictor, Trie):
            return self
        return Backoff.from_tables(self.tokenizer, self.tables(threads=threads), threads)

    def stored(self, keep_text: bool | None = None) -> tuple[dict[str, Any], dict[str, Array]]:
        return {}, dict(self.arrays)

    def info(self) -> dict[str, Any]:
        described = {"layout": self._layout.name, "order": self.order, "ngrams": list(self.ngrams)}
        return {**super().info(), **described}

    def __reduce__(self) -> tuple[Any, ...]:
        """Names the file, so that processes share it; or copies it, if it has gone or changed."""
        path, mark = self.settings.get("path"), _mark(self.arrays["file"])
        with suppress(OSError):
            if path and _mark(np.frombuffer(file_bytes(path), np.uint8)) == mark:
                return _reopened, (path, mark, self.tokenizer.rules)
        return super().__reduce__()


def _mark(contents: Array) -> tuple[int, int]:
    starts = np.linspace(0, len(contents), SAMPLED, endpoint=False, dtype=np.int64).tolist()
    sample = np.concatenate([contents[start : start + SAMPLE_BYTES] for start in starts])
    return len(contents), zlib.crc32(sample.data)


def _reopened(path: str, mark: tuple[int, int], rules: Any) -> KenLMBinary:
    remedy = "a pickled KenLM binary only names its file, so put the same file at that path"
    try:
        model = KenLMBinary.open(path, verify=False)
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}; {remedy}") from error
    if _mark(model.arrays["file"]) != mark:
        raise FormatError(f"{path} has changed; {remedy}")
    return KenLMBinary(model.tokenizer.with_rules(rules), model.settings, model.arrays)


@contextmanager
def _explained(name: FileName) -> Iterator[None]:
    try:
        yield
    except kenlm.Unreadable as error:
        raise FormatError(f"{name} {error}") from None
    except AnygramError:
        raise
    except ValueError as error:
        raise FormatError(
            f"{name} is a damaged KenLM binary file ({error}); copy or build it again"
        ) from error
