"""Fits an alphabet to a model, or says why they do not fit."""

from collections.abc import Collection, Iterable
from functools import lru_cache

import numpy as np

from anygram._core.decode.fusion import Fit
from anygram._core.decode.prefixes import Trie
from anygram.ctc.alphabet import SPECIAL, UNK_TOKEN, Alphabet, Label
from anygram.ctc.spellings import Spellings
from anygram.errors import InputError, OptionError
from anygram.models.base import Model
from anygram.symbols import MAX_CONTEXT, RESERVED, UNKNOWN

WORDS, PIECES, LABELS = range(3)  # as in fusion.pxd

# A model with no fixed order may never forget. Its hypotheses are recombined once they share
# about three words, or the beam would fill with variants of what was said long ago.
HORIZON_WORDS, HORIZON_PIECES, HORIZON_CHARACTERS = 3, 6, 16

LEAST_SPELLED = 0.1  # of a model's running text; a model of another script has a few per cent
LEAST_KNOWN = 0.25  # of a small alphabet's letters, by a model that spells words itself
SMALL_ALPHABET = 100
OWN_LABELS = 0.95  # a model with this much of its text in the labels was trained on them


class Fitting:
    """The tables that a search needs for an alphabet and a model, or for no model."""

    def __init__(
        self, alphabet: Alphabet, model: Model | None, unigrams: Collection[str] | None = None
    ) -> None:
        labels = alphabet.parsed()
        written = [label.text for label in labels if _is_speech(label.text)]
        blank = alphabet.labels.index("")
        self.wordless = not any(label.opens or label.closes for label in labels)
        if model is None:
            # Hot words are still matched whatever their case, unless the labels have both.
            mixed = "".join(written) not in ("".join(written).lower(), "".join(written).upper())
            self.key = str.encode if mixed else _folded
            self.kernel = Fit(self._rows(labels, [-1] * len(labels)), blank, None, trie({}))
            return
        self.spellings = spellings = Spellings(model, written)
        self.key = spellings.key
        if written:
            _check_fit(spellings, written, model)
        own = _own_symbols(spellings, labels, self.wordless)
        mode = LABELS if own else WORDS if spellings.words and not self.wordless else PIECES
        horizon = model.predictor.reach
        if horizon >= MAX_CONTEXT:
            horizon = HORIZON_WORDS if spellings.words else HORIZON_PIECES
            horizon = HORIZON_CHARACTERS if spellings.characters else horizon
        listed = spellings.ids.keys() & map(self.key, unigrams or ()) if spellings.words else None
        self.kernel = Fit(
            self._rows(labels, own or [-1] * len(labels)),
            blank,
            model.predictor,
            trie(spellings.ids, spellings.logs, listed),
            mode,
            spellings.spaces,
            spellings.leading,
            self.wordless,
            horizon,
            spellings.logs[UNKNOWN],
        )

    def _rows(
        self, labels: list[Label], symbols: list[int]
    ) -> list[tuple[bytes, bytes, int, bool, bool]]:
        return [
            (label.text.encode(), b" " + self.key(label.text), symbol, label.opens, label.closes)
            for label, symbol in zip(labels, symbols, strict=True)
        ]

    def hot_words(self, hotwords: Iterable[str] | None) -> Trie | None:
        """Each word of each phrase, as the search wants them."""
        if hotwords is None:
            return None
        try:
            text = hotwords if isinstance(hotwords, str) else " ".join(hotwords)
            return _hot_trie(self.key(text))
        except (TypeError, UnicodeError):
            raise OptionError(f"hotwords must be a list of strings, not {hotwords!r:.60}") from None


def trie(
    ids: dict[bytes, int], values: np.ndarray | None = None, listed: set[bytes] | None = None
) -> Trie:
    """Keys with their symbols. `values` is indexed by symbol; with none listed, all keys are."""
    keys = sorted(ids)
    symbols = np.array(list(map(ids.__getitem__, keys)), np.int32)
    flags = [True] * len(keys) if not listed else list(map(listed.__contains__, keys))
    found = np.zeros(len(keys)) if values is None else values[symbols]
    return Trie(keys, symbols, found, np.array(flags, np.uint8))


@lru_cache(maxsize=8)  # callers pass the same list with every utterance
def _hot_trie(text: bytes) -> Trie | None:
    words = list(set(text.decode().split()))
    letters = np.array(list(map(len, words)), np.float64)
    return trie({word.encode(): i for i, word in enumerate(words)}, -letters) if words else None


def _folded(text: str) -> bytes:
    return text.casefold().encode()


def _is_speech(text: str) -> bool:
    return text not in ("", UNK_TOKEN) and not SPECIAL.match(text)


def _own_symbols(spellings: Spellings, labels: list[Label], wordless: bool) -> list[int] | None:
    """Each label's symbol, if the model was trained on these very subwords or phones."""
    if spellings.characters or not (spellings.spaces or wordless):
        return None
    symbols = [
        spellings.ids.get(b" " * label.opens + spellings.key(label.text), -1) for label in labels
    ]
    covered = spellings.chances[list(set(symbols) - {-1})].sum()
    return symbols if covered >= OWN_LABELS * spellings.chances[len(RESERVED) :].sum() else None


def _check_fit(spellings: Spellings, written: list[str], model: Model) -> None:
    letters = set(spellings.fold("".join(written))) | {" "}
    # Punctuation and digits are rarely labels, and say nothing of the language.
    lettered = [
        (place, text)
        for place, text in enumerate(map(spellings.fold, spellings.texts), len(RESERVED))
        if any(map(str.isalpha, text)) and not SPECIAL.match(text)
    ] or list(enumerate(map(spellings.fold, spellings.texts), len(RESERVED)))
    spelled = [place for place, text in lettered if letters.issuperset(text)]
    total = spellings.chances[[place for place, _ in lettered]].sum()
    # A model of bytes has no whole letters of most scripts, but can spell any.
    bytewise = spellings.bytewise
    remedy = "use a model of the language and script that the labels write"
    if not bytewise and not spellings.chances[spelled].sum() > LEAST_SPELLED * total:
        common = model.vocabulary.symbols(3 + np.argsort(-spellings.chances[3:])[:5])
        raise InputError(
            f"the labels ({' '.join(written[:8])} ...) cannot spell the model's symbols"
            f" ({' '.join(common)} ...); {remedy}"
        )
    wanted = set(filter(str.isalpha, letters))
    if not (spellings.words or bytewise) and len(wanted) <= SMALL_ALPHABET:
        known = wanted.intersection(spellings.fold("".join(spellings.texts)))
        if len(known) < LEAST_KNOWN * len(wanted):
            raise InputError(
                f"the model knows {len(known)} of the labels' {len(wanted)} letters; {remedy}"
            )
