"""Models to files and back."""

import importlib
import os
from pathlib import Path
from typing import Any

from anygram.corpus import Tokenizer
from anygram.errors import AnygramError, FileError, MissingExtraError, check_path
from anygram.formats import native
from anygram.formats.files import extension
from anygram.formats.guard import EVERYONE
from anygram.models.base import Model
from anygram.models.migration import upgraded
from anygram.symbols import Array

# The only classes that a file can name.
KINDS = {
    "additive": "additive.Additive",
    "aggregate": "aggregate.Aggregate",
    "backoff": "backoff.Backoff",
    "classifier": "labelled.Labelled",
    "hpylm": "pitman_yor.HPYLM",
    "kn": "kneser_ney.KneserNey",
    "mixture": "mixture.Mixture",
    "recommended": "recommended.Recommended",
    "view": "view.View",
    "vpylm": "pitman_yor.VPYLM",
}


def model_class(kind: str) -> Any:
    """The class of a kind of model."""
    module, name = KINDS[kind].split(".")
    return getattr(importlib.import_module(f"anygram.models.{module}"), name)


def is_arpa_name(path: str | os.PathLike[str]) -> bool:
    """Whether a file is named as ARPA, compressed or not."""
    return extension(path) == ".arpa"


def load(path: str | os.PathLike[str], *, verify: bool = True) -> Model:
    """Opens a model file by memory map, or reads an ARPA file.

    `verify=False` skips the checksum, so that only the pages in use are ever read.
    """
    check_path("the model", path)
    try:
        if Path(path).is_file():
            with open(path, "rb") as file:
                if native.is_native(file.read(64)):
                    return _load_native(path, verify)
    except AnygramError:
        raise
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
    imported: Model = model_class("backoff").from_arpa(path)
    return imported


def save_native(model: Model, path: str | os.PathLike[str], keep_text: bool | None = None) -> None:
    """Writes a model and its parts as one file."""
    arrays: dict[str, Array] = {}
    native.write(path, _pack(model, None, arrays, keep_text), arrays, permissions_of(model))


def permissions_of(model: Model) -> int:
    """The widest mode for a file made from a model: that of the text that it learned."""
    mode = getattr(model.tokenizer, "permissions", EVERYONE)
    for part in model.parts:
        mode &= permissions_of(part)
    return mode


def _load_native(path: str | os.PathLike[str], verify: bool) -> Model:
    contents = native.read(path, verify)
    try:
        return _unpack(contents.description, None, contents)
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

    stored = getattr(model, "stored", None)
    settings, own = stored(keep_text) if stored else (model.settings, model.arrays)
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

    if tokenizer is None or "tokenizer" in description:
        entry = description["tokenizer"]
        tokenizer = Tokenizer.from_state(entry["settings"], named(entry))
    parts = [_unpack(part, tokenizer, contents) for part in description["parts"]]
    kind, settings, arrays = description["kind"], description["settings"], named(description)
    if contents.version == 1:
        settings, arrays = upgraded(kind, settings, arrays)
    return model_class(kind)(tokenizer, settings, arrays, parts)
