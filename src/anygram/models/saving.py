"""What `Model.save` does: chooses the format, rounds the weights, and measures what that cost."""

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from anygram.corpus import Corpus
from anygram.errors import InputError, OptionError, check_integer, check_path
from anygram.formats.files import FileName, extension
from anygram.formats.guard import check_output
from anygram.models.base import Model
from anygram.models.loading import is_arpa_name, refuse_kenlm_name, save_native
from anygram.models.parts import within

if TYPE_CHECKING:
    from anygram.models.export import Export

SAMPLES, SAMPLE_LENGTH = 300, 40  # some thousands of symbols fix a mean error to a few percent
_ARPA_LIKE = (".lm", ".arpabo", ".srilm")
_PACKED = (".zip", ".tar", ".tgz", ".7z", ".lz4", ".lzma", ".br", ".z", ".zstd")


class ArpaOptions(NamedTuple):
    """The options that only an ARPA file takes. None is the default."""

    order: int | None
    extra_bigrams: int | None
    space: str | None
    memory: str | int | None = None
    scratch: FileName | None = None


class Rounding(NamedTuple):
    """What `quantize` saved and cost, on the `text` given or else on the model's own samples."""

    bits: int
    bytes_before: int  # of the arrays
    bytes_after: int
    error: float  # the mean absolute change in a symbol's log10 probability
    perplexity_change: float  # 0.01 is 1% worse

    def __str__(self) -> str:
        return (
            f"{self.bits} bits: {self.bytes_after / 1e6:,.1f} MB of weights, from"
            f" {self.bytes_before / 1e6:,.1f} MB; a symbol's log10 probability moves by"
            f" {self.error:.4f} on average, and perplexity by {self.perplexity_change:+.2%}"
        )


def save(
    model: Model,
    path: str | os.PathLike[str],
    keep_text: bool | None,
    quantize: int | None,
    text: Corpus | None,
    arpa: ArpaOptions,
    threads: int | None,
    has_source_options: bool,
) -> "Export | Rounding | None":
    """See `Model.save`."""
    if keep_text not in (None, True, False):
        raise OptionError(f"keep_text must be True, False or None, not {keep_text!r:.60}")
    if has_source_options and text is None:
        raise OptionError("save was given an unknown option, or one for reading without text=")
    given = {name: value for name, value in arpa._asdict().items() if value is not None}
    check_destination(path, keep_text=keep_text, quantize=quantize)
    if is_arpa_name(path):
        from anygram.models.export import export

        return export(model, path, text=text, threads=threads, **given)
    if given:
        raise OptionError(f"{', '.join(given)} applies only to a file named *.arpa")
    if keep_text and all(part.training_text is None for part in within(model)):
        raise OptionError("this model does not have its training text; leave keep_text out")
    model = model.for_file(threads)
    if quantize is None:
        if text is not None:
            raise OptionError("text applies only to a file named *.arpa, or with quantize")
        save_native(model, path, keep_text)
        return None
    rounded = model.quantized(quantize)
    cost = _cost(model, rounded, quantize, text, threads)
    save_native(rounded, path, keep_text)
    return cost


def check_destination(
    path: FileName, *inputs: Any, keep_text: bool | None = None, quantize: int | None = None
) -> None:
    """Refuses, before the work, a name that `save` could not honour or must not replace."""
    name, suffix = check_path("path", path), Path(path).suffix.lower()
    check_output(path, inputs, model=True)
    if is_arpa_name(path):
        if keep_text or quantize is not None:
            raise OptionError("ARPA takes neither keep_text nor quantize; name a file *.anygram")
        return
    if quantize is not None:
        check_integer("quantize", quantize, 1, 32)
    refuse_kenlm_name(path)
    remedy = "name it *.anygram, or for ARPA *.arpa or *.arpa.gz"
    if name == "-":
        raise OptionError(f"a model file cannot go to standard output; {remedy}")
    if suffix != extension(path) or suffix in _PACKED:
        raise OptionError(f"a model file is never compressed, as {name} would seem; {remedy}")
    if suffix in _ARPA_LIKE:
        raise OptionError(f"{name} could mean ARPA or a model file; {remedy}")


def _cost(
    model: Model, rounded: Model, bits: int, text: Corpus | None, threads: int | None
) -> Rounding:
    if text is None:
        drawn = model.generate(
            count=SAMPLES, seed=0, max_length=SAMPLE_LENGTH, unknown=True, tokens=True
        )
        text = model.tokenizer.texts(drawn)
    if not text.symbols:
        raise InputError("there is no text to measure the cost on; give some, or leave text out")
    before, after = (each.probabilities(text, threads=threads) for each in (model, rounded))
    with np.errstate(divide="ignore"):
        changes = np.log10(after[before > 0] / before[before > 0])
    error, drift = float(abs(changes).sum()) / text.symbols, float(changes.sum()) / text.symbols
    return Rounding(bits, _size(model), _size(rounded), error, math.pow(10, -drift) - 1)


def _size(model: Model) -> int:
    stored = (array for part in within(model) for array in part.stored()[1].values())
    return sum({id(array): array.nbytes for array in list(stored)}.values())
