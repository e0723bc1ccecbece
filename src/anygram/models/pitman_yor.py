"""The hierarchical Pitman-Yor models, of fixed and of variable order."""

from collections.abc import Callable
from typing import Any, Self, Unpack

from anygram.errors import OptionError, check_integer, check_number, check_seed
from anygram.formats.tree import Frozen
from anygram.models.settings import PitmanYorSettings
from anygram.models.tree import TreeModel
from anygram.symbols import MAX_ORDER, Floats
from anygram.training.run.job import TrainOptions, training_job
from anygram.training.trees.forest import Forest, Text
from anygram.training.trees.freezing import Estimate, Selection, freeze
from anygram.training.trees.sampler import Sampler, Sweep
from anygram.training.trees.stopping import learn_endings

STOP_PRIOR = (0.6, 1.0)  # where the evidence is silent; it keeps three quarters of a 5-gram's nodes
LEAF_TAIL = 2  # symbols for which a context seen once is followed; more would gain under 0.1%

Callback = Callable[[Sweep], object] | None


class PitmanYor(TreeModel):
    """A tree of Chinese restaurants, frozen at the posterior mean of its counts."""

    settings: PitmanYorSettings

    @classmethod
    def _sample(
        cls,
        corpus: Any,
        order: int | None,
        stop_prior: tuple[float, float] | None,
        sweeps: int,
        seed: int,
        callback: Callback,
        options: TrainOptions,
        learns: bool = False,
    ) -> Self:
        sweeps, seed = check_integer("sweeps", sweeps, 2, 1 << 20), check_seed(seed)
        recipe = cls.kind, order, stop_prior, learns, sweeps, seed, callback is None
        with training_job(corpus, options, recipe) as job:
            sampler = Sampler(Forest(job, Text.of(job), order), stop_prior, seed, callback)
            if learns:
                learn_endings(sampler.forest)
            burn_in = max(1, sweeps // 4)
            sampler.run(burn_in, sweeps - burn_in)
            return cls(job.corpus.tokenizer, *frozen(sampler, sampler.estimate()))

    @property
    def discounts(self) -> list[float]:
        """The mean discount at each depth; the last also holds for deeper contexts."""
        return list(self.settings["discounts"])

    @property
    def strengths(self) -> list[float]:
        """The mean strength at each depth; the last also holds for deeper contexts."""
        return list(self.settings["strengths"])


class HPYLM(PitmanYor):
    """Teh's hierarchical Pitman-Yor language model: every symbol has the same context length."""

    kind = "hpylm"

    @classmethod
    def train(
        cls,
        corpus: Any,
        order: int = 5,
        *,
        sweeps: int = 16,
        seed: int = 0,
        callback: Callback = None,
        **options: Unpack[TrainOptions],
    ) -> Self:
        """Samples the seating. `callback` is given a `Sweep` after each pass over the corpus."""
        order = check_integer("order", order, 1, MAX_ORDER)
        return cls._sample(corpus, order, None, sweeps, seed, callback, options)


class VPYLM(PitmanYor):
    """Mochihashi and Sumita's variable-order model: each symbol has a hidden context length."""

    kind = "vpylm"

    @classmethod
    def train(
        cls,
        corpus: Any,
        order: int | None = None,
        *,
        stop_prior: tuple[float, float] | None = None,
        sweeps: int = 16,
        seed: int = 0,
        callback: Callback = None,
        **options: Unpack[TrainOptions],
    ) -> Self:
        """Samples the seating and the depths, up to `order` or with no fixed order.

        Each context's prior for stopping is learned, unless `stop_prior` fixes it at Beta(a, b): a
        larger a gives shorter contexts. `callback` is given a `Sweep` after each pass.
        """
        order = None if order is None else check_integer("order", order, 1, MAX_ORDER)
        if stop_prior is None:
            return cls._sample(corpus, order, STOP_PRIOR, sweeps, seed, callback, options, True)
        if not isinstance(stop_prior, tuple | list) or len(stop_prior) != 2:
            raise OptionError(f"stop_prior must be two numbers, such as (1, 4), not {stop_prior!r}")
        alpha, beta = (check_number("stop_prior", value, 1e-3, 1e6) for value in stop_prior)
        return cls._sample(corpus, order, (alpha, beta), sweeps, seed, callback, options)


def frozen(sampler: Sampler, estimate: Estimate, selection: Selection | None = None) -> Frozen:
    """The settings and arrays of a sampled tree."""
    if selection is None:
        selection = Selection(leaf_tail=LEAF_TAIL) if sampler.variable else Selection()
    settings, arrays = freeze(sampler.forest, estimate, selection)
    hyper: Floats = estimate.hyper[: sampler.groups]
    settings |= {"sweeps": sampler.sweeps, "seed": sampler.seed}
    settings |= {"discounts": hyper[:, 0].tolist(), "strengths": hyper[:, 1].tolist()}
    if sampler.variable:
        settings["stop_prior"] = sampler.hyper[0, 2:].tolist()
    return Frozen(settings, arrays)
