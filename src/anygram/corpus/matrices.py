"""Matrices of bigram counts and their word lists: SciPy's, MATLAB's and Matrix Market's."""

import io
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from anygram.corpus import Vocabulary, open_binary, text_chunks
from anygram.corpus.pairs import BigramCounts
from anygram.errors import InputError
from anygram.formats.files import extension
from anygram.symbols import END, MAX_VOCABULARY, RESERVED, START

EXTENSIONS = (".mat", ".npz", ".mtx", ".mm")
COUNT_RANGE = 1e-12, 1e15  # what single precision can train on

Words = Iterable[str] | str | os.PathLike[str]


def is_counts(source: Any) -> bool:
    """Whether a source can only be counts. An array of integers could also be sequences of ids."""
    source = _single(source)
    if isinstance(source, str | os.PathLike):
        return extension(source) in EXTENSIONS
    if isinstance(source, np.ndarray):
        return source.ndim == 2 and source.dtype.kind == "f"
    return isinstance(source, BigramCounts) or hasattr(source, "tocoo")


def read_counts(source: Any, size: int | None = None) -> BigramCounts:
    """Checks a matrix, or a file of one, whose entry (i, j) is how often word j followed word i.

    Words 0, 1 and 2 are the unknown word, the start and the end. `size` is that of the word list.
    """
    from scipy import sparse

    source = _single(source)
    if isinstance(source, BigramCounts):
        source = source.to_scipy()
    elif isinstance(source, str | os.PathLike):
        source = _read_matrix(source)
    if not (sparse.issparse(source) or isinstance(source, np.ndarray)):
        raise InputError(f"counts must be a SciPy or NumPy matrix, not a {type(source).__name__}")
    _check_shape(source.shape, size)
    if source.dtype.kind not in "biuf":
        raise InputError(f"the counts must be real numbers, not {source.dtype}")
    try:
        if hasattr(source, "check_format"):
            source.copy().check_format()
        entries = sparse.coo_array(source.astype(float))
    except ValueError as error:
        raise InputError(f"the matrix of counts is damaged ({error}); build it again") from error
    _check_entries(entries)
    matrix = entries.tocsr()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return BigramCounts(
        matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data
    )


def read_words(words: Words, encoding: str | None = None) -> Vocabulary:
    """A word list, or a file with a word a line. The first three may be spelled in any way."""
    if isinstance(words, str | os.PathLike):
        if extension(words) == ".mat":
            words = _matlab_words(words)
        else:
            lines = b"".join(text_chunks(words, encoding)).decode().rstrip().split("\n")
            words = [line.strip() for line in lines]
    listed = list(words) if isinstance(words, Iterable) else []
    if len(listed) < len(RESERVED):
        raise InputError("the word list must begin with the unknown, start and end words")
    for place, word in enumerate(listed[3:], 4):
        if not isinstance(word, str) or word.split() != [word]:
            raise InputError(f"entry {place:,} of the word list, {word!r:.40}, is not one word")
    spelled = [*RESERVED, *(unicodedata.normalize("NFC", word) for word in listed[3:])]
    vocabulary = Vocabulary(spelled)
    if len(vocabulary) != len(spelled):
        ((repeated, _),) = Counter(spelled).most_common(1)
        raise InputError(
            f"the word list has {repeated!r:.40} twice; list each word once,"
            " with the unknown, start and end words first"
        )
    return vocabulary


def _single(source: Any) -> Any:
    """The path in a list of one, as the command line gives it."""
    listed = isinstance(source, list | tuple) and len(source) == 1
    return source[0] if listed and isinstance(source[0], os.PathLike) else source


def _check_shape(shape: tuple[int, ...], size: int | None) -> None:
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InputError(
            f"the counts must be square, a row and a column for each word, not of shape {shape}"
        )
    if size is not None and shape[0] != size:
        raise InputError(
            f"the word list has {size:,} words but the counts have {shape[0]:,} rows;"
            " list a word for each row, with the unknown, start and end words first"
        )
    if not len(RESERVED) <= shape[0] <= MAX_VOCABULARY:
        raise InputError(f"the counts must have 3 to {MAX_VOCABULARY:,} rows, not {shape[0]:,}")


def _check_entries(entries: Any) -> None:
    values, (low, high) = entries.data, COUNT_RANGE
    used = values != 0
    order = "the first three words must be the unknown word, the start and the end"
    for wrong, fault in (
        (np.isnan(values), "is NaN; every count must be a number"),
        (values < 0, "is negative; counts must be zero or more"),
        (used & ((values < low) | (values > high)), f"is outside {low:g} to {high:g}; rescale it"),
        (used & (entries.col == START), f"has the start word following another; {order}"),
        (used & (entries.row == END), f"has a word following the end word; {order}"),
    ):
        if wrong.any():
            at = wrong.argmax()
            raise InputError(
                f"the count in row {entries.row[at]}, column {entries.col[at]} (from 0) {fault}"
            )


def _variables(path: str | os.PathLike[str]) -> dict[str, Any]:
    """What a file holds, by name."""
    import scipy.io
    import scipy.sparse

    kind = extension(path)
    if kind not in EXTENSIONS:
        raise InputError(f"{path} is not named as counts, which end in {', '.join(EXTENSIONS)}")
    with open_binary(path) as stream:
        content = io.BytesIO(stream.read())
    try:
        if kind == ".mat":
            return dict(scipy.io.loadmat(content))
        if kind != ".npz":
            return {"counts": scipy.io.mmread(content)}
        with np.load(content) as archive:
            if "format" not in archive:
                return dict(archive)
        content.seek(0)
        return {"counts": scipy.sparse.load_npz(content)}
    except Exception as error:  # each of SciPy's readers fails in its own ways
        remedy = "save it again" + (" with -v7" if kind == ".mat" else "")
        raise InputError(f"cannot read {path} as {kind} ({error}); {remedy}") from error


def _read_matrix(path: str | os.PathLike[str]) -> Any:
    found = {
        name: value
        for name, value in _variables(path).items()
        if getattr(value, "ndim", 0) == 2 and value.dtype.kind in "biufc" and min(value.shape) > 1
    }
    if len(found) != 1:
        names = f" ({', '.join(found)})" if found else ""
        raise InputError(f"{path} holds {len(found)} matrices{names}; save the counts alone")
    return found.popitem()[1]


def _matlab_words(path: str | os.PathLike[str]) -> list[str]:
    """The file's one cell array of strings, or its one padded matrix of characters."""
    found = [
        value
        for value in _variables(path).values()
        if isinstance(value, np.ndarray) and value.dtype.kind in "OU" and value.size > 1
    ]
    if len(found) != 1:
        raise InputError(f"{path} holds {len(found)} lists of words; save the word list alone")
    return ["".join(map(str, np.ravel(word))).strip() for word in found[0].ravel()]
