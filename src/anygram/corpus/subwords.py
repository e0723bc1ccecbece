"""Hugging Face and SentencePiece tokenisers as units. Their definitions go into the model."""

import json
import os
import re
import unicodedata
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import chain, compress, filterfalse, groupby
from typing import Any

import numpy as np

from anygram._core.text.scanner import Scanner
from anygram._core.text.spans import SHARED, WILD
from anygram.corpus import spans
from anygram.corpus.normalising import ccnet_characters
from anygram.corpus.parts import Integers, Lines, Part, Texts, Tokens
from anygram.corpus.units import MISSING, UNITS, VERSION, Unit, strings_of
from anygram.corpus.vocabulary import Vocabulary
from anygram.errors import AnygramError, InputError, OptionError, require
from anygram.formats.files import open_binary
from anygram.symbols import END, MAX_VOCABULARY, RESERVED, Array, Ids, Offsets

MAX_DEFINITION_BYTES = 1 << 28
_MARKER = r"(?i)[<\[]\|?(?:/?s|pad|bos|eos|cls|sep|(?:begin|start|end)_?of_?text)\|?[>\]]"


class Subwords(Unit):
    """The pieces of another library's tokeniser. Integers are that tokeniser's own ids."""

    plain = False
    cuts_words = True
    pieces: dict[str, int]  # without the tokeniser's unknown piece
    marker_ids: list[int]  # of what it puts around a text, or pads one with

    def __init__(self, definition: Array, version: int = VERSION, **options: Any) -> None:
        super().__init__(version, **options)
        self.definition = definition
        try:
            self.load(definition.tobytes())
        except (AnygramError, MemoryError):
            raise
        except Exception as error:  # the tokenizers library raises nothing more specific
            reason = " ".join(str(error).split())[:120]
            raise InputError(
                f"not a tokenizer.json or a SentencePiece model that can be read: {reason}"
            ) from error

    def load(self, definition: bytes) -> None:
        raise NotImplementedError

    def encode(self, lines: list[str]) -> list[list[int]]:
        raise NotImplementedError

    def unknown_texts(self, lines: list[str], encoded: list[list[int]], count: int) -> list[str]:
        """What each of the `count` unknown pieces of some lines stands for."""
        raise NotImplementedError

    def decode(self, ids: list[int]) -> str:
        raise NotImplementedError

    def arrays(self) -> dict[str, Array]:
        return {"definition": self.definition}

    @cached_property
    def alphabet(self) -> tuple[Vocabulary, Ids]:
        named = sorted(set(self.pieces) - {"", *RESERVED}, key=self.pieces.__getitem__)
        size = max(self.pieces.values(), default=0) + 1
        if size > MAX_VOCABULARY:
            raise InputError(f"the tokeniser has ids past the limit of {MAX_VOCABULARY:,}")
        symbols = Vocabulary(named)
        table = np.full(size, MISSING, np.uint32)
        table[[self.pieces[piece] for piece in named]] = np.arange(len(RESERVED), len(symbols))
        return symbols, table

    def spell(self, token: Any) -> str:
        return token if isinstance(token, str) and token else super().spell(token)

    def join(self, symbols: Sequence[str]) -> str:
        return "".join(
            self.decode([self.pieces[piece] for piece in run]) if known else "".join(run)
            for known, run in groupby(symbols, self.pieces.__contains__)
        )

    def _scan(
        self, part: Part, scanner: Scanner, keep_blank: bool, trim: bool
    ) -> tuple[Ids, Offsets]:
        if not isinstance(part, (Lines, Texts)):
            bare = part if self.version == 1 else self._without_markers(part)
            return super()._scan(bare, scanner, keep_blank, trim)
        lines: list[str] = []
        firsts = []
        for text in strings_of(part):
            firsts.append(len(lines))
            text.encode()  # a lone surrogate is found here, not by the library
            lines += self._lines(text if trim else text.rstrip(" ")) or [""] * keep_blank
        encoded = self.encode(lines)
        values, ends = _flat(encoded)
        ids, starts = scanner.integers(values, ends, keep_blank)
        unknown = np.flatnonzero(self._are_unknown(values))
        if len(unknown) and self.version > 1:
            # KenLM's models learn these as words of their own, and others pay for the spelling.
            owners = ends.searchsorted(unknown, "right")
            chosen = np.unique(owners).tolist()
            texts = self.unknown_texts(
                [lines[k] for k in chosen], [encoded[k] for k in chosen], len(unknown)
            )
            found = scanner.ids(texts)
            places = starts[owners] + 1 + unknown - np.append(0, ends)[owners]
            ids[places] = np.where(found <= END, MISSING, found)
        return ids, np.append(starts, len(ids))[firsts]

    def _are_unknown(self, values: Array) -> Array:
        table = self.alphabet[1]
        return (values >= len(table)) | (table.take(values, mode="clip") == MISSING)

    def _lines(self, text: str) -> list[str]:
        if self.ccnet:
            return [text] if text else []
        if self.version == 1:
            lines = map(str.strip, re.split("[\r\n]", self.clean(text)))
            bare = (line.removeprefix("<s>").removesuffix("</s>").strip() for line in lines)
            return [line for line in bare if line]
        text = text.removeprefix("\ufeff")
        if "s>" in text:
            text = re.sub(" ?\0+", "", self.blanked(text))
        return list(filter(str.strip, re.split("[\r\n]", text.lower() if self.lowercase else text)))

    def _without_markers(self, part: Tokens | Integers) -> Tokens | Integers:
        """Drops the markers and the padding from both ends of each sequence."""
        if isinstance(part, Integers):
            items, inner = part.values, ~np.isin(part.values, self.marker_ids)
        else:
            names = self._marker_names
            items = np.fromiter(part.tokens, object, len(part.tokens))
            inner = ~np.fromiter(map(names.__contains__, part.tokens), bool, len(items))
        sizes = np.diff(part.ends, prepend=0)
        seen = np.append(0, np.cumsum(inner))
        kept = (seen[1:] > np.repeat(seen[part.ends - sizes], sizes)) & (
            seen[:-1] < np.repeat(seen[part.ends], sizes)
        )
        ends = np.append(0, np.cumsum(kept))[part.ends]
        if isinstance(part, Integers):
            return Integers(items[kept], ends)
        return Tokens(items[kept].tolist(), ends)

    @cached_property
    def _marker_names(self) -> list[str]:
        return [piece for piece, number in self.pieces.items() if number in self.marker_ids]

    def key(self, symbol: str) -> str | int:
        if symbol not in self.pieces:
            return WILD
        if re.fullmatch("<0x[0-9A-F]{2}>", symbol):  # a byte of a character that has no piece
            return SHARED if symbol[3] in "89AB" else WILD
        return super().key(symbol.replace("▁", " ").strip(" ") or " ")

    def runs_on(self, character: str) -> bool:
        """A run of characters that have no piece is one unknown piece, unless bytes spell them."""
        known = unicodedata.normalize("NFKC", character)[0] in self.pieces
        return not (known or character.isspace() or "<0x80>" in self.pieces)


def _flat(encoded: list[list[int]]) -> tuple[Array, Offsets]:
    ends = np.fromiter(map(len, encoded), np.int64, len(encoded)).cumsum()
    return np.fromiter(chain.from_iterable(encoded), np.int64), ends


@cache
def byte_letters() -> dict[int, int]:
    """The byte that each character stands for in GPT-2's pieces, where it is not its own code."""
    hidden = [*range(33), *range(127, 161), 173]
    return dict(enumerate(hidden, 256))


class HuggingFace(Subwords):
    name = "huggingface"

    def load(self, definition: bytes) -> None:
        library = require("tokenizers", "subword")
        # The same text must always give the same pieces, and all of them.
        settings = json.loads(definition)
        padding = settings.get("padding") or {}
        settings |= {"truncation": None, "padding": None}
        model = settings["model"]
        if "dropout" in model:
            model["dropout"] = None
        self.backend = library.Tokenizer.from_str(json.dumps(settings))
        if hasattr(self.backend, "compile"):  # a separate step from version 1.0 on
            self.backend = self.backend.compile()
        self.pieces = self.backend.get_vocab()
        self.pieces.pop(model.get("unk_token"), None)
        if model.get("unk_id") is not None:
            self.pieces.pop(self.backend.id_to_token(model["unk_id"]), None)
        (around,) = self.backend.encode_batch([""], add_special_tokens=True)
        self.marker_ids = [*around.ids, *filter(None, [padding.get("pad_id")])]
        added = [token["content"] for token in settings.get("added_tokens") or ()]
        named = [*RESERVED[1:], *added, padding.get("pad_token", "")]
        self.marker_ids += [
            self.pieces[name]
            for name in named
            if name in self.pieces and re.fullmatch(_MARKER, name)
        ]
        self.by_bytes = model.get("byte_level") or '"ByteLevel"' in json.dumps(
            settings.get("pre_tokenizer")
        )
        self.by_words = model.get("type") in ("WordPiece", "WordLevel")
        self.fuses = model.get("fuse_unk", model.get("type") != "BPE")
        self.prefix = model.get("continuing_subword_prefix") or ""
        self.suffix = model.get("end_of_word_suffix") or ""

    def encode(self, lines: list[str]) -> list[list[int]]:
        return [found.ids for found in self.backend.encode_batch(lines, add_special_tokens=False)]

    def unknown_texts(self, lines: list[str], encoded: list[list[int]], count: int) -> list[str]:
        scanner = self.scanner()  # the library does not give offsets in every version
        ids, rows = scanner.integers(*_flat(encoded), True)
        starts, stops = spans.find(self, lines, ids, rows, scanner.lexicon)
        unknown = np.flatnonzero(ids == MISSING)
        places = zip(rows.searchsorted(unknown) - 1, starts[unknown], stops[unknown], strict=True)
        return [lines[row][start:stop] or RESERVED[0] for row, start, stop in places]

    def decode(self, ids: list[int]) -> str:
        return str(self.backend.decode(ids, skip_special_tokens=False))

    def fold(self, character: str) -> str:
        if not self.by_bytes:
            return super().fold(character)
        character = ccnet_characters(character.lower()) if self.ccnet else character
        return (
            (character.lower() if self.lowercase else character).encode().lower().decode("latin-1")
        )

    def key(self, symbol: str) -> str | int:
        if symbol not in self.pieces:
            return WILD
        if self.by_bytes:
            spelled = symbol.removesuffix(self.suffix).translate(byte_letters())
            return (
                spelled.encode("latin-1", "ignore").lower().decode("latin-1").strip(" ") or spelled
            )
        bare = symbol.removeprefix(self.prefix).removesuffix(self.suffix) or symbol
        return super().key(symbol) if bare == symbol else Unit.key(self, bare)

    def runs_on(self, character: str) -> bool:
        if self.by_words:  # BERT takes each ideograph for a word
            kind = unicodedata.category(character)[0]
            return kind not in "PZC" and not "\u3400" <= character <= "\u9fff"
        return self.fuses and super().runs_on(character)


class SentencePiece(Subwords):
    name = "sentencepiece"

    def load(self, definition: bytes) -> None:
        self.backend = require("sentencepiece", "subword").SentencePieceProcessor()
        self.backend.LoadFromSerializedProto(definition)
        ids = list(range(self.backend.get_piece_size()))
        self.pieces = dict(zip(self.backend.id_to_piece(ids), ids, strict=True))
        del self.pieces[self.backend.id_to_piece(self.backend.unk_id())]
        self.marker_ids = [self.backend.bos_id(), self.backend.eos_id(), self.backend.pad_id()]

    def encode(self, lines: list[str]) -> list[list[int]]:
        return list(self.backend.encode(lines, num_threads=1)) if lines else []

    def unknown_texts(self, lines: list[str], encoded: list[list[int]], count: int) -> list[str]:
        """The runs of characters that no piece has, which spares encoding the lines again."""
        if self._strangers is not None:
            runs = self._strangers.findall("▁".join(self.backend.normalize(lines)))
            if len(runs) == count:
                return runs
        pieces = self.backend.encode(lines, out_type=str, num_threads=1)
        return list(compress(chain.from_iterable(pieces), self._are_unknown(_flat(encoded)[0])))

    @cached_property
    def _strangers(self) -> re.Pattern[str] | None:
        """Matches unknown pieces, if every character of a longer piece is also one by itself."""

        def is_used(piece: str) -> bool:
            number = self.pieces[piece]
            return not (self.backend.is_control(number) or self.backend.is_unused(number))

        known = {piece for piece in self.pieces if len(piece) == 1 and is_used(piece)}
        if "▁" not in known or any(map(is_used, filterfalse(known.issuperset, self.pieces))):
            return None
        return re.compile(f"[^{re.escape(''.join(sorted(known)))}]+")

    def decode(self, ids: list[int]) -> str:
        return str(self.backend.decode(ids)) if ids else ""


def subword_unit(given: Any, flags: dict[str, Any], option: str = "unit") -> Subwords:
    """The unit for a tokeniser object, or for the file of one."""
    given = getattr(given, "backend_tokenizer", getattr(given, "sp_model", given))  # transformers
    if hasattr(given, "serialized_model_proto"):
        definition = given.serialized_model_proto()
    elif hasattr(given, "to_str"):
        definition = given.to_str().encode()
    elif type(given).__name__ == "CompiledTokenizer":  # only its pickled form has the JSON
        _, (definition,) = given.__reduce__()
    elif isinstance(given, (str, os.PathLike)) and os.path.isfile(given):
        with open_binary(given) as stream:
            definition = stream.read(MAX_DEFINITION_BYTES)
    else:
        units = f"one of {', '.join(UNITS)}, or " if option == "unit" else ""
        raise OptionError(
            f"{option} must be {units}a tokenizer.json or SentencePiece file, not {given!r:.80}"
        )
    is_json = re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', definition)
    kind = HuggingFace if is_json else SentencePiece
    return kind(np.frombuffer(definition, np.uint8), **flags)
