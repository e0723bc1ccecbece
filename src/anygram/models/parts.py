"""What a model and the models inside it come to together."""

from collections.abc import Iterator
from functools import reduce
from operator import and_

from anygram.models.base import Model
from anygram.symbols import Array


def within(model: Model) -> Iterator[Model]:
    """A model, and then its parts to any depth."""
    yield model
    for part in model.parts:
        yield from within(part)


def arrays_of(model: Model) -> list[Array]:
    """The arrays that it predicts with, each once."""
    return list({id(a): a for part in within(model) for a in part.arrays.values()}.values())


def permissions_of(model: Model) -> int:
    """The widest mode for a file made from it: that of the text that it learned."""
    return reduce(and_, (part.tokenizer.permissions for part in within(model)))
