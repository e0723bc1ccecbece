"""A small recurrent network that reads the whole sequence."""

from collections.abc import Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any, Self, Unpack

from anygram._core import simd
from anygram._core.predict.predictor import Predictor
from anygram.corpus import Tokenizer
from anygram.errors import OptionError, check_integer, check_number, check_seed
from anygram.models.base import Model
from anygram.models.settings import RecurrentSettings
from anygram.symbols import MAX_CONTEXT, MAX_ORDER, Array
from anygram.training.recurrent.echo import Echo, mean_echo, silence
from anygram.training.recurrent.network import Member
from anygram.training.recurrent.recipe import MAX_MEMBERS, MAX_WIDTH, WIDTH_STEP, Recipe
from anygram.training.run.job import TrainOptions, training_job

STORED = Member._fields[:-1]  # all but its echo

kernel = simd.load("recurrent.frozen")


class Recurrent(Model):
    """The mean of a few networks, each with a gated state and a binary tree of the symbols."""

    kind = "recurrent"
    settings: RecurrentSettings

    @classmethod
    def train(
        cls,
        corpus: Any,
        order: int | None = None,
        *,
        width: int | None = None,
        members: int | None = None,
        epochs: float | None = None,
        seed: int = 0,
        **options: Unpack[TrainOptions],
    ) -> Self:
        """Trains `members` networks of a `width`, each for `epochs` passes over the corpus.

        Those left out are chosen from the corpus's size. `order` caps the context at one less.
        """
        from anygram.training.recurrent.lesson import prepare, symbol_counts
        from anygram.training.recurrent.member import fit_member
        from anygram.training.recurrent.recipe import full_recipe
        from anygram.training.trees.holdout import Split

        order = None if order is None else check_integer("order", order, 1, MAX_ORDER)
        seed = check_seed(seed)
        given: dict[str, Any] = {}
        if width is not None:
            given["width"] = check_integer("width", width, WIDTH_STEP, MAX_WIDTH)
            if width % WIDTH_STEP:
                raise OptionError(f"width must be a multiple of {WIDTH_STEP}, not {width}")
        if members is not None:
            given["members"] = check_integer("members", members, 1, MAX_MEMBERS)
        if epochs is not None:
            epochs = check_number("epochs", epochs, 0.01, 1000)
        with training_job(corpus, options, (cls.kind, order, given, epochs, seed)) as job:
            ids, size = job.corpus.ids, len(job.corpus.vocabulary)
            counts = symbol_counts(ids, size)
            recipe = full_recipe(counts, "alone", order)._replace(**given)
            if epochs is not None:
                recipe = recipe.scheduled(epochs, len(ids))._replace(most_tokens=len(ids))
            split = Split.within(ids)
            lesson = prepare(job, ids, size, recipe, None if split is None else split.edges)
            fits = job.map(partial(fit_member, lesson, recipe, seed), range(recipe.members))
            trained = [fit.final for fit in job.track(fits, "members", recipe.members)]
        return cls.from_members(
            job.corpus.tokenizer, trained, lesson.frequencies, recipe,
            seed=seed, tokens=int(counts.sum()),
        )  # fmt: skip

    @classmethod
    def from_members(
        cls,
        tokenizer: Tokenizer,
        members: Sequence[Member],
        frequencies: Array,
        recipe: Recipe,
        seed: int | None = None,
        tokens: int | None = None,
    ) -> Self:
        """Wraps the results of `fit_member`, with their lesson's frequencies."""
        arrays = {
            f"{name}_{number}": getattr(member, name)
            for number, member in enumerate(members)
            for name in STORED
        }
        arrays |= mean_echo(
            [member.echo or silence(len(frequencies)) for member in members]
        )._asdict()
        settings = RecurrentSettings(
            order=None if recipe.reach == MAX_CONTEXT else recipe.reach + 1,
            width=recipe.width,
            members=len(members),
            epochs=round(recipe.epochs, 2),
        )
        if seed is not None and tokens is not None:
            settings.update({"seed": seed, "tokens": tokens})
        return cls(tokenizer, settings, {"frequencies": frequencies, **arrays})

    def _compile(self) -> Predictor:
        order = self.settings["order"]
        reach = MAX_CONTEXT if order is None else check_integer("order", order, 1, MAX_ORDER) - 1
        members = [
            SimpleNamespace(**{name: self.arrays[f"{name}_{number}"] for name in STORED})
            for number in range(check_integer("members", self.settings["members"], 1, MAX_MEMBERS))
        ]
        echo = Echo(*(self.arrays[name] for name in Echo._fields))
        predictor: Predictor = kernel.Ensemble(self.arrays["frequencies"], members, echo, reach)
        return predictor
