"""A model with the weights that a search gives it, and their folder on disk."""

import json
import math
import os
from collections.abc import Collection, Iterable
from numbers import Real
from pathlib import Path
from typing import Any, Self

from anygram.ctc.constants import (
    DEFAULT_ALPHA,
    DEFAULT_BETA,
    DEFAULT_SCORE_LM_BOUNDARY,
    DEFAULT_UNK_LOGP_OFFSET,
)
from anygram.errors import FileError, FormatError, OptionError, check_number
from anygram.formats.atomic import replacing
from anygram.integrations.sources import Source

Folder = str | os.PathLike[str]

MAX_WEIGHT = 1e6  # far past any use, and far from overflow
WEIGHTS = "alpha", "beta", "unk_score_offset"
ATTRIBUTES, UNIGRAMS = "attrs.json", "unigrams.txt"


class LanguageModel:
    """`kenlm_model` is a model, any file that `anygram.load` opens, or a `kenlm.Model`.

    A word adds `alpha` times its natural-log probability, and `beta`. One that the model lacks, or
    that is not among the `unigrams` if they are given, has `unk_score_offset` added to its log10
    probability. `score_boundary` scores the sentence's start and end.
    """

    def __init__(
        self,
        kenlm_model: Any,
        unigrams: Collection[str] | None = None,
        alpha: float = DEFAULT_ALPHA,
        beta: float = DEFAULT_BETA,
        unk_score_offset: float = DEFAULT_UNK_LOGP_OFFSET,
        score_boundary: bool = DEFAULT_SCORE_LM_BOUNDARY,
    ) -> None:
        self.alpha, self.beta = DEFAULT_ALPHA, DEFAULT_BETA
        self.unk_score_offset, self.score_boundary = DEFAULT_UNK_LOGP_OFFSET, True
        self.reset_params(alpha, beta, unk_score_offset, score_boundary)
        self.unigrams = _words(unigrams)
        self.source = Source(kenlm_model)

    @property
    def order(self) -> int:
        return self.source.model.predictor.reach + 1

    def reset_params(
        self,
        alpha: float | None = None,
        beta: float | None = None,
        unk_score_offset: float | None = None,
        score_boundary: bool | None = None,
    ) -> None:
        """Changes those that are given."""
        given = dict(zip(WEIGHTS, (alpha, beta, unk_score_offset), strict=True))
        for name, value in given.items():
            if value is not None and not isinstance(value, Real):
                raise OptionError(f"{name} must be a number, not {value!r:.60}")
        if score_boundary not in (None, True, False):
            raise OptionError(f"score_boundary must be True or False, not {score_boundary!r:.60}")
        vars(self).update({name: float(v) for name, v in given.items() if v is not None})
        if score_boundary is not None:
            self.score_boundary = bool(score_boundary)

    def weights(self) -> tuple[float, float, float]:
        """Alpha, beta, and the offset as a natural log. Checked here, since callers set them."""
        alpha, beta, offset = (check_weight(name, getattr(self, name)) for name in WEIGHTS)
        return alpha, beta, offset * math.log(10)

    def save_to_dir(self, filepath: Folder, unigram_encoding: str | None = None) -> None:
        """Writes the weights, the unigrams and the model, as pyctcdecode lays them out."""
        folder = Path(filepath)
        make_folder(folder)
        if others := set(listing(folder)) - {ATTRIBUTES, UNIGRAMS, self.source.name}:
            raise FileError(f"{folder} already holds {min(others)}; remove it, or save elsewhere")
        self.source.save(folder)
        words = self.unigrams or self.source.model.vocabulary
        write(folder / UNIGRAMS, "".join(w + "\n" for w in sorted(words)), unigram_encoding)
        attributes = {name: getattr(self, name) for name in (*WEIGHTS, "score_boundary")}
        write(folder / ATTRIBUTES, json.dumps(attributes, default=float))

    @staticmethod
    def parse_directory_contents(filepath: Folder) -> dict[str, str]:
        """The paths of a saved model's three files."""
        names = listing(filepath)
        models = set(names) - {ATTRIBUTES, UNIGRAMS}
        if len(names) != 3 or len(models) != 1:
            raise FormatError(
                f"{filepath} must hold {ATTRIBUTES}, {UNIGRAMS} and one model, but has"
                f" {', '.join(names[:6]) or 'nothing'}; save the decoder again"
            )
        roles = {"json_attrs": ATTRIBUTES, "unigrams": UNIGRAMS, "kenlm": models.pop()}
        return {role: os.path.join(filepath, name) for role, name in roles.items()}

    @classmethod
    def load_from_dir(cls, filepath: Folder, unigram_encoding: str | None = None) -> Self:
        files = cls.parse_directory_contents(filepath)
        text = read(files["json_attrs"])
        try:
            attributes = json.loads(text)
            values = [attributes[name] for name in (*WEIGHTS, "score_boundary")]
        except (ValueError, KeyError, TypeError) as error:
            raise FormatError(f"{files['json_attrs']} is damaged; save it again") from error
        return cls(files["kenlm"], read(files["unigrams"], unigram_encoding).split(), *values)


def check_weight(name: str, value: float) -> float:
    if type(value) is float and abs(value) <= MAX_WEIGHT:  # check_number is slow beside a search
        return value
    return check_number(name, value, -MAX_WEIGHT, MAX_WEIGHT)


def listing(folder: Folder) -> list[str]:
    """The names in a folder, but for hidden ones."""
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith((".", "__")))
    except OSError as error:
        raise FileError(f"cannot read the folder {folder}: {error.strerror}") from error


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"cannot make the folder {folder}: {error.strerror}") from error


def read(path: Folder, encoding: str | None = None) -> str:
    try:
        return Path(path).read_text(encoding or "utf-8-sig")
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise FormatError(
            f"{path} is not {encoding or 'UTF-8'} text; give unigram_encoding, or save it again"
        ) from error


def write(path: Path, text: str, encoding: str | None = None) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding or "utf-8", newline="\n")


def _words(unigrams: Collection[str] | None) -> frozenset[str]:
    if unigrams is None:
        return frozenset()
    if not isinstance(unigrams, str) and isinstance(unigrams, Iterable):
        words = frozenset(unigrams)
        if all(isinstance(word, str) for word in words):
            return words - {""}
    raise OptionError(f"unigrams must be a list of words, not {unigrams!r:.60}")
