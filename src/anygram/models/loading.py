"""Models to files and back."""

from pathlib import Path
from typing import Any

from anygram.corpus import Tokenizer
from anygram.errors import (
    AnygramError,
    FileError,
    FormatError,
    MissingExtraError,
    OptionError,
    check_path,
)
from anygram.formats import kenlm, native
from anygram.formats.files import FileName, extension
from anygram.formats.guard import permissions
from anygram.models.base import Model
from anygram.models.kinds import KINDS, model_class
from anygram.models.migration import upgraded
from anygram.models.parts import permissions_of
from anygram.models.settings import check_numbers
from anygram.symbols import Array


class _UnknownKindError(Exception):
    pass


def is_arpa_name(path: FileName) -> bool:
    """Whether a file is named as ARPA, compressed or not."""
    return extension(path) == ".arpa"


def refuse_kenlm_name(path: FileName) -> None:
    """Refuses the names by which decoders know a KenLM binary."""
    name = Path(path).name.lower()
    if name.endswith((".arpa.bin", ".lm.bin", ".binary", ".klm", ".kenlm", ".trie", ".probing")):
        raise OptionError(
            f"{path} names a KenLM binary, which anygram does not write;"
            " name it *.anygram, or *.arpa for KenLM's build_binary"
        )


def load(path: FileName, *, verify: bool = True) -> Model:
    """Opens a model file or a KenLM binary, by memory map if it is large, or reads ARPA.

    `verify=False` skips the checksum, so that only the pages in use are ever read.
    """
    model = _opened(check_path("the model", path), verify)
    model.tokenizer.permissions = permissions([path])
    return model


def _opened(path: str, verify: bool) -> Model:
    try:
        if Path(path).is_file():
            with open(path, "rb") as file:
                head = file.read(64)
            if native.is_native(head):
                return _load_native(path, verify)
            if kenlm.is_binary(head):
                binary: Model = model_class("kenlm").open(path, verify)
                return binary
    except AnygramError:
        raise
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
    imported: Model = model_class("backoff").from_arpa(path)
    return imported


def save_native(model: Model, path: FileName, keep_text: bool | None = None) -> None:
    """Writes a model and its parts as one file."""
    arrays: dict[str, Array] = {}
    native.write(path, _pack(model, None, arrays, keep_text), arrays, permissions_of(model))


def _load_native(path: FileName, verify: bool) -> Model:
    contents = native.read(path, verify)
    try:
        return _unpack(contents.description, None, contents)
    except _UnknownKindError as error:
        raise FormatError(
            f"{path} holds a kind of model, {error}, from a newer release; upgrade anygram"
        ) from None
    except MissingExtraError:
        raise
    except native.MALFORMED as error:
        raise native.damaged(path, error) from error


def _pack(
    model: Model, inherited: Tokenizer | None, arrays: dict[str, Array], keep_text: bool | None
) -> dict[str, Any]:
    def keep(role: str, array: Array) -> str:
        """Adds an array to the file, once however many parts use it, and returns its name."""
        name = next((name for name, kept in arrays.items() if kept is array), None)
        name = name or f"{len(arrays)}.{role}"
        arrays[name] = array
        return name

    settings, own = model.stored(keep_text)
    description: dict[str, Any] = {"kind": model.kind, "settings": dict(settings)}
    description["arrays"] = {role: keep(role, array) for role, array in own.items()}
    if model.tokenizer is not inherited:
        options, tables = model.tokenizer.state()
        names = {role: keep(role, array) for role, array in tables.items()}
        description["tokenizer"] = {"settings": options, "arrays": names}
    description["parts"] = [_pack(part, model.tokenizer, arrays, keep_text) for part in model.parts]
    return description


def _unpack(
    description: dict[str, Any], tokenizer: Tokenizer | None, contents: native.Contents
) -> Model:
    def named(entry: dict[str, Any]) -> dict[str, Array]:
        return {role: contents.arrays[name] for role, name in entry["arrays"].items()}

    if isinstance(description["kind"], str) and description["kind"] not in KINDS:
        raise _UnknownKindError(repr(description["kind"][:40]))
    if tokenizer is None or "tokenizer" in description:
        entry = description["tokenizer"]
        tokenizer = Tokenizer.from_state(entry["settings"], named(entry))
    parts = [_unpack(part, tokenizer, contents) for part in description["parts"]]
    kind, settings, arrays = description["kind"], description["settings"], named(description)
    check_numbers(settings)
    if contents.version == 1:
        settings, arrays = upgraded(kind, settings, arrays)
    return model_class(kind)(tokenizer, settings, arrays, parts)
