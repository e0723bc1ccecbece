"""One vocabulary for models that each have their own."""

from collections.abc import Sequence
from functools import reduce
from itertools import chain
from operator import and_

import numpy as np

from anygram.corpus import Tokenizer, Vocabulary
from anygram.corpus.tokenizer import RECONCILED
from anygram.errors import OptionError
from anygram.models.base import Model
from anygram.symbols import END, START, UNKNOWN, Array, Floats, Ids


def union(models: Sequence[Model]) -> tuple[Tokenizer, dict[str, Array]]:
    """The union's tokeniser, and `targets.k` and `shares.k` for each model that differs from it."""
    first = models[0].tokenizer
    tokenizers = [model.tokenizer for model in models]
    known = (
        any(other.spelled for other in tokenizers),
        any(other.respelled for other in tokenizers),
        reduce(and_, (other.permissions for other in tokenizers)),
    )
    if all(other == first for other in tokenizers):
        return Tokenizer(first.rules, first.vocabulary, *known), {}
    rules = max((other.rules for other in tokenizers), key=lambda rules: rules.version)
    for other in tokenizers:  # the union has an option only if every part has
        differing = {name for name, _ in first.options.items() ^ other.options.items()}
        if not first.rules.splits_like(other.rules) or differing - RECONCILED:
            raise OptionError(
                f"{first!r} and {other!r} split text differently;"
                " mix models that were trained with the same unit and options"
            )
        for option in differing:
            rules = rules.without(option)
    symbols = dict.fromkeys(chain.from_iterable(model.vocabulary for model in models))
    tokenizer = Tokenizer(rules, Vocabulary(symbols), *known)

    # How common each spelling is decides its share of a word that a model knows in lower case.
    spellings = np.full(len(tokenizer.vocabulary), 1e-9)
    for model in models:
        if not model.tokenizer.rules.lowercase:
            spellings[tokenizer.vocabulary.ids(model.vocabulary)] += model.distribution(start=False)
    arrays: dict[str, Array] = {}
    for k, model in enumerate(models):
        targets = _targets(model, tokenizer)
        if not np.array_equal(targets, np.arange(len(model.vocabulary))):
            arrays[f"targets.{k}"] = targets
            arrays[f"shares.{k}"] = _shares(model, targets, spellings)
    return tokenizer, arrays


def _targets(model: Model, tokenizer: Tokenizer) -> Ids:
    """The model's id for each symbol of the union."""
    targets = model.vocabulary.ids(tokenizer.vocabulary)
    if model.tokenizer.rules.lowercase and not tokenizer.rules.lowercase:
        lacking = np.flatnonzero(targets == UNKNOWN)
        folded = map(model.tokenizer.rules.spell, tokenizer.vocabulary.symbols(lacking))
        found = model.vocabulary.ids(folded)
        targets[lacking] = np.where((found == START) | (found == END), UNKNOWN, found)
    return targets


def _shares(model: Model, targets: Ids, spellings: Floats) -> Floats:
    """<unk> and the symbols that the model lacks share its unknown mass evenly.

    If it met <unk> as a common word, the text to come will hold that too. Then <unk> keeps half,
    or more if a lacking symbol would otherwise be likelier than the median known one.
    """
    lacking = targets == UNKNOWN
    masses = np.where(lacking, 1.0, spellings)
    unigram = model.distribution(start=False)
    commonness = unigram[UNKNOWN] / (np.median(unigram[END:]) + 1e-12)
    if commonness > 2:
        masses[UNKNOWN] = max(np.count_nonzero(lacking) - 1, commonness)
    totals = np.bincount(targets, masses)[targets]
    shares: Floats = np.divide(masses, totals, out=np.zeros(len(masses)), where=totals > 0)
    return shares
