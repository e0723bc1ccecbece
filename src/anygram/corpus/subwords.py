"""Hugging Face and SentencePiece tokenisers as units. Their definitions go into the model."""

import json
import os
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, groupby
from typing import Any

import numpy as np

from anygram._core.text.scanner import Scanner
from anygram.corpus.parts import Lines, Part, Texts
from anygram.corpus.units import MISSING, UNITS, Unit, as_strings
from anygram.corpus.vocabulary import Vocabulary
from anygram.errors import AnygramError, InputError, OptionError, require
from anygram.formats.files import open_binary
from anygram.symbols import MAX_VOCABULARY, RESERVED, Array, Ids, Offsets

MAX_DEFINITION_BYTES = 1 << 28


class Subwords(Unit):
    """The pieces of another library's tokeniser. Integers are that tokeniser's own ids."""

    plain = False
    pieces: dict[str, int]  # without the tokeniser's unknown piece

    def __init__(self, definition: Array, **options: bool) -> None:
        super().__init__(**options)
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
        if isinstance(part, Lines):
            texts = part.data.decode().split("\n")[:-1]
        elif isinstance(part, Texts):
            texts = as_strings(part.texts)
        else:
            return super()._scan(part, scanner, keep_blank, trim)
        lines: list[str] = []
        firsts = []
        for text in texts:
            firsts.append(len(lines))
            text.encode()  # a lone surrogate is reported here, not by the library
            lines += self._lines(text) or [""] * keep_blank
        encoded = self.encode(lines)
        values = np.fromiter(chain.from_iterable(encoded), np.int64)
        ends = np.fromiter(map(len, encoded), np.int64).cumsum()
        ids, starts = scanner.integers(values, ends, keep_blank)
        return ids, np.append(starts, len(ids))[firsts]

    def _lines(self, text: str) -> list[str]:
        lines = map(str.strip, re.split("[\r\n]", self.clean(text)))
        bare = (line.removeprefix("<s>").removesuffix("</s>").strip() for line in lines)
        return [line for line in bare if line]


class HuggingFace(Subwords):
    name = "huggingface"

    def load(self, definition: bytes) -> None:
        library = require("tokenizers", "subword")
        # The same text must always give the same pieces, and all of them.
        settings = json.loads(definition) | {"truncation": None, "padding": None}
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

    def encode(self, lines: list[str]) -> list[list[int]]:
        return [found.ids for found in self.backend.encode_batch(lines, add_special_tokens=False)]

    def decode(self, ids: list[int]) -> str:
        return str(self.backend.decode(ids, skip_special_tokens=False))


class SentencePiece(Subwords):
    name = "sentencepiece"

    def load(self, definition: bytes) -> None:
        self.backend = require("sentencepiece", "subword").SentencePieceProcessor()
        self.backend.LoadFromSerializedProto(definition)
        ids = list(range(self.backend.get_piece_size()))
        self.pieces = dict(zip(self.backend.id_to_piece(ids), ids, strict=True))
        del self.pieces[self.backend.id_to_piece(self.backend.unk_id())]

    def encode(self, lines: list[str]) -> list[list[int]]:
        return list(self.backend.encode(lines, num_threads=1)) if lines else []

    def decode(self, ids: list[int]) -> str:
        return str(self.backend.decode(ids)) if ids else ""


def subword_unit(given: Any, flags: dict[str, Any]) -> Subwords:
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
        raise OptionError(
            f"unit must be one of {', '.join(UNITS)}, or a tokenizer.json or SentencePiece file,"
            f" not {given!r:.80}"
        )
    is_json = re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', definition)
    kind = HuggingFace if is_json else SentencePiece
    return kind(np.frombuffer(definition, np.uint8), **flags)
