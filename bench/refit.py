"""Refits tuned constants on validation text, and prints them to paste into the source.

    python bench/refit.py short-term MODEL VALID [MODEL VALID...]   adaptation.CONSTANTS
    python bench/refit.py habits MODEL VALID [MODEL VALID...]       adaptation.HABITS
    python bench/refit.py recipe TRAIN VALID                        Recipe's rates and noise

Give the first two several kinds of data, since one set of constants serves them all. The search
starts from the present values, and moves one at a time while the mean log probability rises.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pprint import pprint
from typing import Any

import numpy as np
from recurrent import train_base

import anygram as ag
from anygram.inference import adaptation
from anygram.training.recurrent.lesson import symbol_counts
from anygram.training.recurrent.recipe import choose_recipe

# Chosen for memory, speed or a guarantee.
FIXED = {"orders", "slot_bits", "trust", "student_weight", "run"}
SHARES = {"retention", "mood_retention", "cache_exclusion", "context_exclusion", "carry"}
TUNED_IN_A_RECIPE = "_rate", "_decay", "_dropout", "_squares", "_power"
WORTHWHILE = 1e-4  # nats a token


def places(constants: dict[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    """Each number's name, and the container and key that reach it."""
    for name in sorted(constants.keys() - FIXED):
        value = constants[name]
        if not isinstance(value, list):
            yield name, constants, name
            continue
        for numbers in value if isinstance(value[0], list) else [value]:
            yield from ((name, numbers, index) for index in range(len(numbers)))


def moved(name: str, value: float, step: float) -> float:
    if name == "priors" or name.endswith("emphasis"):
        return round(value + step / 2, 2)
    odds = np.exp(step)
    scaled = value * odds / (1 - value + value * odds if name in SHARES else 1)
    return float(f"{scaled:.3g}")


def search(constants: dict[str, Any], merit: Callable[[], float], steps: list[float]) -> None:
    """Changes the constants in place."""
    top = merit()
    print(f"perplexity {np.exp(-top):.2f} at the start", flush=True)
    for step in steps:
        for name, container, key in places(constants):
            for signed in step, -step:
                first = kept = container[key]
                while True:
                    container[key] = moved(name, kept, signed)
                    if not (found := merit()) > top + WORTHWHILE:
                        break
                    top, kept = found, container[key]
                container[key] = kept
                if kept != first:
                    break
        print(f"perplexity {np.exp(-top):.2f} after steps of {step}", flush=True)
    pprint(constants, compact=True, sort_dicts=False, width=100)


def adapted_merit(pairs: list[tuple[ag.Model, ag.Corpus]]) -> float:
    return -np.mean([np.log(model.perplexity(valid, adapt="document")) for model, valid in pairs])


def refit_recipe(train: str, valid: str, steps: list[float]) -> None:
    """Judges a recipe mixed with an n-gram model, since a base need not predict what that does."""
    corpus = ag.read(train)
    recipe = choose_recipe(symbol_counts(corpus.ids, len(corpus.vocabulary)))
    constants = {k: v for k, v in recipe._asdict().items() if k.endswith(TUNED_IN_A_RECIPE)}
    ngrams = ag.KneserNey.train(corpus)

    def merit() -> float:
        base = train_base(corpus, recipe._replace(**constants))
        return -np.log(ag.Mixture.fit([ngrams, base], valid).perplexity(valid))

    search(constants, merit, steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("what", choices=["short-term", "habits", "recipe"])
    parser.add_argument("files", nargs="+")
    parser.add_argument("--steps", type=float, nargs="+", default=[0.6, 0.3])
    given = parser.parse_args()
    if len(given.files) % 2:
        parser.error("the files come in pairs")
    if given.what == "recipe":
        refit_recipe(*given.files[:2], given.steps)
        return
    models = map(ag.load, given.files[::2])
    pairs = [(m, m.tokenizer.corpus(v)) for m, v in zip(models, given.files[1::2], strict=True)]
    constants = adaptation.HABITS if given.what == "habits" else adaptation.CONSTANTS
    search(constants, partial(adapted_merit, pairs), given.steps)


if __name__ == "__main__":
    main()
