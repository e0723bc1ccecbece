"""Logits for a text, as an acoustic model might give them."""

import numpy as np

LETTERS = ["", *" abcdefghijklmnopqrstuvwxyz"]


def spoken(text, labels=LETTERS, noise=0.0, seed=0, clarity=20.0):
    """A frame for each label of the text, and a blank after it."""
    path = [place for label in text for place in (labels.index(label), labels.index(""))]
    shape = len(path), len(labels)
    logits = clarity * np.eye(len(labels))[path] + np.random.default_rng(seed).normal(
        0, noise, shape
    )
    return logits.astype(np.float32)


def sayable(lines):
    """The lines that are all letters, and of a few words."""
    return [line for line in lines if set(line) <= set(LETTERS) and line.count(" ") > 3]


def mumbled(lines, labels=LETTERS):
    """With no model, about half of the words come out wrong."""
    return [spoken(line, labels, 1.6, seed, 6.0) for seed, line in enumerate(lines)]
