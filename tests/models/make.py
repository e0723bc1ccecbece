"""Writes a small model of each kind, and its scores, for the current format.

Run it when the format's version rises. Leave the folders of earlier versions as they are.
"""

import json
import random
from pathlib import Path

import anygram as ag
from anygram.formats.native import VERSION

PROBES = ["the old miller mends a small boat", "a heron sees the mill", "nobody wrote this", ""]


def sentences(count):
    choose = random.Random(0).choice
    sizes, people = ["old", "young", "tired", "small"], ["miller", "smith", "heron", "child", "fox"]
    deeds = ["mends", "sees", "paints", "sells", "finds", "wants"]
    things = ["boat", "mill", "gate", "wheel", "basket", "roof", "lamp", "net", "cart", "bell"]
    slots = ["the", "a"], sizes, people, deeds
    return [" ".join([*map(choose, slots), "the", choose(things)]) for _ in range(count)]


def models():
    text = sentences(60)
    kn, classes = ag.KneserNey.train(text, 3), ag.Aggregate.train(text, 4)
    based = ag.train(sentences(600), max_size="60K")
    assert based.parts
    return {
        "additive": ag.Additive.train(text),
        "aggregate": classes,
        "backoff": ag.prune(kn, size=100),
        "characters": ag.VPYLM.train(text[:10], unit="char"),
        "hpylm": ag.HPYLM.train(text),
        "kenlm": ag.load(Path(__file__).parents[1] / "binaries" / "probing-3.bin"),
        "kn": kn,
        "mixture": ag.Mixture.of([kn, ag.KneserNey.train(PROBES, 2)], [3, 1]),
        "quantized": ag.prune(kn, size=100).quantized(8),
        "recommended": based,
        "recurrent": ag.Recurrent.train(text, width=16, members=1),
        "vpylm": ag.VPYLM.train(text),
    }


if __name__ == "__main__":
    folder = Path(__file__).parent / str(VERSION)
    folder.mkdir()
    scores = {}
    for name, model in models().items():
        model.save(folder / f"{name}.anygram")
        scores[name] = dict(zip(PROBES, model.score(PROBES).tolist(), strict=True))
    ag.Classifier("kn").fit(sentences(4) + PROBES[2:3], [*"aaaab"]).save(folder / "classifier")
    (folder / "scores.json").write_text(json.dumps(scores, indent=1) + "\n")
