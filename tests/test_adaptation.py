import numpy as np
import pytest
from reference.short_term import adapted_distributions

import anygram as ag
from anygram._core.predict.short_term import SCALES
from anygram.corpus import Corpus
from anygram.errors import OptionError
from anygram.inference import adaptation
from anygram.inference.endless import probabilities_without_end
from anygram.models.adaptation import distributions, entropies
from anygram.symbols import BREAK, END, START


@pytest.fixture(scope="module")
def letters(english):
    return ag.KneserNey.train(english[0][:300], order=3, unit="char")


@pytest.fixture(scope="module")
def words(english):
    return ag.KneserNey.train(english[0], order=3)


def with_ids(corpus, ids):
    return Corpus(corpus.tokenizer, ids, corpus.offsets, corpus.rows)


@pytest.fixture(scope="module")
def document(letters, english):
    corpus = letters.tokenizer.corpus(["\n".join(english[1][:12] + english[1][:2])])
    ids = corpus.ids.copy()
    ids[[7, 8, 100]] = BREAK
    return with_ids(corpus, ids)


def whole_distributions(model, corpus, adapt):
    return np.concatenate([rows for _, rows in distributions(model, corpus, adapt)])


def test_the_kernel_matches_the_reference(monkeypatch):
    from this import s as text  # the same in every Python

    monkeypatch.setitem(adaptation.CONSTANTS, "slot_bits", 20)  # the reference forgets no context
    lines = text.split("\n")
    letters = ag.KneserNey.train(lines[:12], order=2, unit="char")
    document = letters.tokenizer.corpus(["\n".join(lines[6:] + lines[6:8])])
    ids = document.ids.copy()
    ids[[7, 8, 100]] = BREAK
    document = with_ids(document, ids)
    scored = (ids != START) & (ids != BREAK)
    wanted = np.array(
        list(adapted_distributions(letters.predictor, ids, adaptation.CONSTANTS, SCALES))
    )
    rows = whole_distributions(letters, document, "document")
    np.testing.assert_allclose(rows[scored], wanted, rtol=1e-3)
    assert not rows[~scored].any()
    values = letters.probabilities(document, "document")
    np.testing.assert_allclose(values[scored], rows[scored, ids[scored]], rtol=1e-6)
    assert (values[~scored] == 1).all()
    entropy = -(wanted * np.log2(wanted + 1e-300)).sum(axis=1)
    found = entropies(letters, document, "document")
    np.testing.assert_allclose(found[scored], entropy, rtol=1e-3)


@pytest.mark.parametrize("adapt", ["sequence", "document"])
def test_trying_every_symbol_at_a_position_sums_to_one(letters, document, adapt):
    for position in 1, 2, 9, 150, len(document.ids) - 3:
        total = 0
        for symbol in set(range(len(letters.vocabulary))) - {START}:
            ids = document.ids.copy()
            ids[position] = symbol
            total += letters.probabilities(with_ids(document, ids), adapt)[position]
        assert total == pytest.approx(1, abs=1e-6)


def test_what_comes_later_changes_nothing(letters, document):
    ids = document.ids.copy()
    ids[200:][ids[200:] > END] = 5
    before, after = (
        letters.probabilities(corpus, "document") for corpus in (document, with_ids(document, ids))
    )
    np.testing.assert_array_equal(before[:200], after[:200])
    assert (before[200:] != after[200:]).any()


def test_the_stored_model_never_changes(words, english):
    arrays = {name: array.copy() for name, array in words.arrays.items()}
    frozen, text = words.score(english[1]), "\n".join(english[1])
    assert words.score(text, adapt="document") == words.score(text, adapt="document")
    np.testing.assert_array_equal(words.score(english[1]), frozen)
    assert all(np.array_equal(words.arrays[name], array) for name, array in arrays.items())


def test_it_starts_afresh_at_each_sequence_or_document(words, english):
    lines = english[1][:30]
    alone = [words.score(line, adapt="sequence") for line in lines]
    np.testing.assert_array_equal(words.score(lines, adapt="sequence"), alone)
    np.testing.assert_array_equal(words.score(lines, adapt="document"), alone)
    text = "\n".join(lines)
    assert words.score(text, adapt="sequence") == pytest.approx(sum(alone))
    first, second = words.score([text, text], adapt="document")
    assert first == second > sum(alone)


@pytest.mark.parametrize("adapt", ["sequence", "document"])
def test_pieces_and_threads_change_nothing(words, english, adapt, monkeypatch):
    corpus = words.tokenizer.texts(["\n".join(english[1][:60]), "", *english[1][60:90]])
    wanted = words.probabilities(corpus, adapt, 1), entropies(words, corpus, adapt, 1)
    monkeypatch.setattr(adaptation, "PIECE", 97)
    np.testing.assert_array_equal(words.probabilities(corpus, adapt, 3), wanted[0])
    np.testing.assert_allclose(entropies(words, corpus, adapt, 3), wanted[1])


def test_it_gains_on_real_text_with_every_kind_of_model(words, english):
    aggregate = ag.Aggregate.train(english[0][:500], classes=4, iterations=3)
    text = ["\n".join(english[1])]
    for model in words, aggregate, ag.Mixture.of([words, aggregate]):
        assert model.perplexity(text, adapt="document") < 0.8 * model.perplexity(text)


def test_it_loses_at_most_three_bits_on_noise():
    rng = np.random.default_rng(0)
    model = ag.Additive.train([rng.integers(4, size=20_000)], order=1)
    texts = [rng.integers(4, size=size) for size in [*range(1, 200, 5), 100_000]]
    lost = (model.score(texts) - model.score(texts, adapt="sequence")) / np.log(2)
    assert lost.max() < 3.001


def test_what_an_unsmoothed_model_forbids_can_be_learned():
    model = ag.Additive.train(["a b c"], order=2, k=0)
    values = model.probabilities(model.tokenizer.texts("b a b a b a"), "sequence")
    assert values[1] == 0
    assert ((values[3:7] > 0) & (values[3:7] <= 1)).all()


@pytest.mark.parametrize("adapt", [None, "document"])
def test_leaving_out_the_end_renormalises(letters, document, adapt):
    ids = document.ids
    kept = np.flatnonzero((ids != START) & (ids != BREAK) & (ids != END))
    if adapt:
        rows = whole_distributions(letters, document, adapt)[kept]
    else:
        rows = np.array([letters.predictor.distribution(ids[:i]) for i in kept])
    rows[:, END] = 0
    wanted = np.ones(len(ids))
    wanted[kept] = rows[np.arange(len(kept)), ids[kept]] / rows.sum(axis=1)
    np.testing.assert_allclose(
        probabilities_without_end(letters.predictor, document, adapt), wanted, 1e-5
    )


@pytest.mark.parametrize("adapt", ["line", True, ""])
def test_an_unknown_way_to_adapt_is_refused(words, adapt):
    with pytest.raises(OptionError, match="sequence, document"):
        words.score("a b", adapt=adapt)


@pytest.fixture(scope="module")
def network(english):
    return ag.Recurrent.train(english[0][:600], width=16, members=2, epochs=2, max_vocabulary=300)


@pytest.fixture(scope="module")
def passage(network, english):
    corpus = network.tokenizer.corpus(["\n".join(english[1][:30])])
    ids = corpus.ids.copy()
    ids[[7, 8, 100]] = BREAK
    return with_ids(corpus, ids)


def test_a_students_distributions_sum_to_one_and_agree_with_its_scores(network, passage, english):
    bigrams = ag.KneserNey.train(network.tokenizer.corpus(english[0]), order=2)
    ids = passage.ids
    scored = (ids != START) & (ids != BREAK)
    for model in network, ag.Mixture.of([network, bigrams]):
        rows = whole_distributions(model, passage, "document")[scored]
        np.testing.assert_allclose(rows.sum(axis=1), 1, atol=1e-5)
        assert np.delete(rows, START, axis=1).min() > 0
        values = model.probabilities(passage, "document")[scored]
        np.testing.assert_allclose(values, rows[np.arange(len(rows)), ids[scored]], rtol=1e-4)
        going_on = ids[scored] != END
        np.testing.assert_allclose(
            probabilities_without_end(model.predictor, passage, "document")[scored][going_on],
            (values / (1 - rows[:, END]))[going_on],
            rtol=1e-4,
        )


def test_a_student_that_does_not_learn_predicts_as_the_model_does(network, passage, monkeypatch):
    for habit in "row_rate", "node_rate", "topic_rate", "carry":
        monkeypatch.setitem(adaptation.HABITS, habit, 0)
    idle = network.probabilities(passage, "document")
    monkeypatch.setitem(adaptation.CONSTANTS, "student_weight", 0)
    np.testing.assert_allclose(idle, network.probabilities(passage, "document"), rtol=2e-3)


def test_a_student_gains_and_then_forgets(network, english, monkeypatch):
    text = "\n".join(english[1])
    first, second = network.score([text, text], adapt="document")
    monkeypatch.setattr(adaptation, "PIECE", 97)
    assert first == second == network.score(text, adapt="document")
    monkeypatch.setitem(adaptation.CONSTANTS, "student_weight", 0)
    assert first > network.score(text, adapt="document")


def test_a_student_outlasts_endless_repetition(network, english):
    text = "\n".join(["the " * 20_000, "of the " * 10_000, *english[1]])
    values = network.probabilities(network.tokenizer.corpus([text]), "document")
    assert ((values > 0) & (values <= 1 + 1e-6)).all()
