"""The symbols that a model knows."""

from collections.abc import Iterable, Iterator, Sequence
from operator import index as as_integer
from typing import Any, overload

import numpy as np

from anygram._core.text.lexicon import Lexicon
from anygram.errors import FormatError, InputError
from anygram.symbols import MAX_VOCABULARY, RESERVED, UNKNOWN, Array, Ids


class Vocabulary(Sequence[str]):
    """An immutable sequence of distinct symbols: <unk>, <s>, </s>, then the rest as given.

    It is held as three flat arrays: `data` (UTF-8), `offsets` into it, and `slots`, a hash table.
    Kernels reach it through `lexicon`.
    """

    data: Array
    offsets: Array
    slots: Array
    lexicon: Lexicon

    def __init__(self, symbols: Iterable[str] = ()) -> None:
        lexicon = Lexicon()
        if (_ids(lexicon, symbols) < 0).any():
            raise InputError("a symbol cannot be the empty string; remove it")
        self._adopt(*lexicon.to_arrays())

    @classmethod
    def from_lexicon(cls, lexicon: Lexicon) -> "Vocabulary":
        """A frozen copy of the symbols that a kernel has interned."""
        return cls.from_arrays(*lexicon.to_arrays())

    @classmethod
    def from_arrays(cls, data: Array, offsets: Array, slots: Array) -> "Vocabulary":
        """Uses the arrays in place, after checking all that the kernels rely on."""
        layout = zip((data, offsets, slots), (np.uint8, np.int64, np.uint64), strict=True)
        if not (
            all(array.dtype == kind and array.ndim == 1 for array, kind in layout)
            and len(RESERVED) < len(offsets) <= MAX_VOCABULARY + 1
            and offsets[0] == 0
            and offsets[-1] == len(data)
            and (offsets[1:] > offsets[:-1]).all()
            and len(slots) >= 2 * len(offsets)
            and len(slots).bit_count() == 1
        ):
            raise FormatError(DAMAGED)
        self = cls.__new__(cls)
        self._adopt(
            *(np.require(np.asarray(array), None, ["C", "A"]) for array in (data, offsets, slots))
        )
        if any(self.lexicon.id_of(symbol) != place for place, symbol in enumerate(RESERVED)):
            raise FormatError(DAMAGED)
        return self

    def _adopt(self, data: Array, offsets: Array, slots: Array) -> None:
        self.data, self.offsets, self.slots = map(read_only, (data, offsets, slots))
        self.lexicon = Lexicon(data, offsets, slots)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        if isinstance(index, slice):
            return self.symbols(np.arange(*index.indices(len(self))))
        place = as_integer(index)
        return self.symbols([place + len(self) if place < 0 else place])[0]

    def __iter__(self) -> Iterator[str]:
        return iter(self[:])

    def __contains__(self, symbol: object) -> bool:
        return self._find(symbol) >= 0

    def index(self, symbol: Any, start: int = 0, stop: int | None = None) -> int:
        """The id of a symbol; a ValueError if it is absent."""
        place = self._find(symbol)
        if place not in range(len(self))[start:stop]:
            raise InputError(f"{symbol!r} is not in the vocabulary")
        return place

    def _find(self, symbol: object) -> int:
        try:
            return self.lexicon.id_of(symbol) if isinstance(symbol, str) else -1
        except UnicodeEncodeError:
            return -1

    def ids(self, symbols: Iterable[str]) -> Ids:
        """The id of each symbol, or that of <unk>."""
        return np.maximum(_ids(self.lexicon, symbols), UNKNOWN).astype(np.uint32)

    def symbols(self, ids: Array | Sequence[int]) -> list[str]:
        """The symbol of each id."""
        return self.lexicon.spell(np.ascontiguousarray(ids, np.int64))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Vocabulary):
            return NotImplemented
        return self is other or (
            np.array_equal(self.offsets, other.offsets) and np.array_equal(self.data, other.data)
        )

    def __hash__(self) -> int:
        return hash((len(self), len(self.data)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary.from_arrays, (self.data, self.offsets, self.slots)

    def __repr__(self) -> str:
        shown = ", ".join(repr(symbol[:20]) for symbol in self[:8])
        return f"<Vocabulary of {len(self):,}: {shown}{', ...' if len(self) > 8 else ''}>"


DAMAGED = "the model's vocabulary is damaged; copy or train the model again"


def read_only(array: Array) -> Array:
    """A view that cannot be written through."""
    view = array.view()
    view.flags.writeable = False
    return view


def _ids(lexicon: Lexicon, symbols: Iterable[str]) -> Array:
    if isinstance(symbols, Vocabulary):
        return lexicon.translate(symbols.lexicon)
    try:
        return lexicon.ids(list(symbols))
    except (TypeError, UnicodeEncodeError) as error:
        raise InputError("symbols must be strings of valid Unicode") from error
