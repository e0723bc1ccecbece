"""The errors that users can cause, and the checks on options that raise them."""

import importlib
import math
import os
from collections.abc import Collection
from numbers import Integral, Real
from types import ModuleType
from typing import cast


class AnygramError(Exception):
    """A mistake that the user can mend. The message names the cause and the remedy."""


class InputError(AnygramError, ValueError):
    """A corpus, a text or a matrix of counts cannot be used."""


class OptionError(AnygramError, ValueError):
    """An option is out of range, or does not apply."""


class FormatError(AnygramError, ValueError):
    """A model file is damaged, or is of a kind or version that cannot be read."""


class FileError(AnygramError, OSError):
    """A file cannot be opened or written."""


class MissingExtraError(AnygramError, ImportError):
    """A feature needs an optional package."""


class AnygramWarning(UserWarning):
    """The call went ahead, but its result may not be what was meant."""


class InputWarning(AnygramWarning):
    """Some input was mended, left out, or looks like a mistake."""


class ApproximationWarning(AnygramWarning):
    """An ARPA file does not score quite as the model that it was written from."""


def require(module: str, extra: str) -> ModuleType:
    """Imports an optional package, or says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise MissingExtraError(
            f'this needs {package}; install it with: pip install "anygram[{extra}]"'
        ) from error


def check_integer(name: str, value: object, low: int, high: float = math.inf) -> int:
    """Returns an option as an int, if it is a whole number from low to high."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise OptionError(f"{name} must be a whole number {_span(low, high)}, not {value!r}")
    return int(value)


def check_number(name: str, value: object, low: float, high: float = math.inf) -> float:
    """Returns an option as a float, if it is finite and from low to high."""
    fits = isinstance(value, Real) and (not isinstance(value, int) or value.bit_length() < 1024)
    number = float(cast(Real, value)) if fits else math.nan
    if not math.isfinite(number) or not low <= number <= high:
        raise OptionError(f"{name} must be a number {_span(low, high)}, not {value!r}")
    return number


def check_seed(seed: object) -> int:
    """Returns a seed as an int that the kernels' generator takes."""
    return check_integer("seed", seed, 0, 2**63 - 1)


def check_callback(callback: object) -> None:
    """Refuses a callback that cannot be called."""
    if callback is not None and not callable(callback):
        raise OptionError(f"callback must be a function, not {callback!r}")


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    """Returns an option, if it is one of the choices."""
    if not isinstance(value, str) or value not in choices:
        raise OptionError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value


def check_path(name: str, value: object) -> str:
    """Returns an option as a str, if it can name a file."""
    path = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(path, str) or "\0" in path:
        raise OptionError(f"{name} must be the name of a file or folder, not {value!r:.60}")
    return path


def _span(low: float, high: float) -> str:
    return f"of at least {low}" if high == math.inf else f"from {low} to {high}"
