"""Every call that can be made on a model."""

from contextlib import suppress

import anygram as ag
from anygram.errors import AnygramError

NOUNS = ["cat", "dog", "hen", "fox", "owl", "elk", "bee", "ant", "cod", "eel", "yak", "émeu"]
LINES = [f"the {a} saw the {b}" for i, a in enumerate(NOUNS) for b in NOUNS[: i + 1 : 2]]
LINES += ["a cat ran home", "a dog ran home at last"] * 3
TEXTS = [*LINES[::20], "", "the zebra <s> a 猫", "the old miller mends the boat"]


def like_kenlm(model):
    from anygram import kenlm

    model = kenlm.Model(model)
    list(model.full_scores(LINES[0]))
    state = kenlm.State()
    model.BeginSentenceWrite(state)
    for word in LINES[5].split():
        model.BaseScore(state, word, state := kenlm.State())


def calls(model, folder):
    yield lambda: (repr(model), model.info(), list(model.vocabulary))
    yield lambda: (model.score(TEXTS), model.score(LINES[0]), model.evaluate(TEXTS))
    yield lambda: model.score(TEXTS, adapt="sequence")
    yield lambda: [(model.distribution(text), model.predict(text)) for text in ("", "the old")]
    yield lambda: model.surprisal(TEXTS)
    yield lambda: model.generate(count=3, seed=0, max_length=20)
    yield lambda: model.generate(seed=0, max_length=20, top_k=3, temperature=0.5)
    yield lambda: model.generate(seed=0, max_length=20, top_p=0.9, max_copy=3)
    yield lambda: model.save(folder / "export.arpa", order=3)
    yield lambda: ag.prune(model, 1e-4, order=3)
    yield lambda: like_kenlm(model)
    yield lambda: model.save(folder / "again.anygram")
    if hasattr(model, "orders"):
        yield lambda: model.orders(TEXTS)
        yield lambda: model.phrases(min_count=1)
        yield lambda: model.contexts(min_count=1).chain()
    if hasattr(model, "top_words"):
        yield lambda: (model.top_words(), model.similar("cat"))


def use(model, folder, choice):
    """Scores, and makes one other call. Each may be refused, but not fail in another way."""
    with suppress(AnygramError):
        model.score(TEXTS, threads=1)
    others = list(calls(model, folder))
    others[choice % len(others)]()
