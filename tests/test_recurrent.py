import pickle

import numpy as np
import pytest
from reference import recurrent as reference

import anygram as ag
from anygram._core import simd
from anygram._core.recurrent import repeats, word_tree
from anygram.corpus.pairs import bigram_counts
from anygram.errors import OptionError
from anygram.models import recurrent
from anygram.symbols import BREAK, END, START
from anygram.training.recurrent import lesson as lesson_module
from anygram.training.recurrent import member
from anygram.training.recurrent.echo import fit_echo
from anygram.training.recurrent.lesson import prepare, symbol_counts
from anygram.training.recurrent.network import new_network
from anygram.training.recurrent.recipe import CEILING, Recipe, choose_recipe
from anygram.training.run.job import Job

BUILDS = sorted({"baseline", simd.instruction_set()})


def topical(random, sequences, length=30, size=200):
    """Sequences that each keep to a few symbols."""
    topics = random.integers(size, size=(sequences, 8))
    return [random.choice(topic, length) for topic in topics]


@pytest.fixture(scope="module")
def lines():
    return topical(np.random.default_rng(0), 300)


@pytest.fixture(scope="module")
def model(lines):
    return ag.Recurrent.train(lines, width=48, members=2, epochs=2)


def rebuilt(model, settings=(), **arrays):
    return ag.Recurrent(model.tokenizer, model.settings | dict(settings), model.arrays | arrays)


@pytest.fixture(scope="module")
def ids(model):
    """Longer than any context, with every kind of boundary."""
    ids = np.random.default_rng(1).integers(3, len(model.vocabulary), 700).astype(np.uint32)
    ids[[0, 9, 10, 31]], ids[[20, 25, 26, 30]] = START, BREAK
    return ids


def scores(model, ids, start=0, count=None):
    out = np.empty(len(ids) - start if count is None else count)
    model.predictor.probabilities(ids, start, out)
    return out


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("order", [None, 1, 2, 5])
def test_it_predicts_as_the_reference_does(model, ids, order, build, monkeypatch):
    monkeypatch.setenv("ANYGRAM_SIMD", build)
    monkeypatch.setattr(recurrent, "kernel", simd.load("recurrent.frozen"))
    model = rebuilt(model, {"order": order})
    values = scores(model, ids)
    assert (values[(ids == START) | (ids == BREAK)] == 1).all()
    for position in 1, 2, 8, 11, 21, 22, 27, 32, 60, 286, 287, 541, 542, 699:
        wanted = reference.distribution(model, ids[:position].tolist())
        found = model.predictor.distribution(ids[:position])
        np.testing.assert_allclose(found, wanted, rtol=1e-4)
        assert found.sum() == pytest.approx(1, abs=1e-6)
        assert np.flatnonzero(found <= 0).tolist() == [START]
        assert values[position] == pytest.approx(wanted[ids[position]], rel=1e-4)


def test_where_a_batch_starts_changes_nothing(model, ids):
    singly = [scores(model, ids, start, 1)[0] for start in range(len(ids))]
    np.testing.assert_array_equal(scores(model, ids)[:280], singly[:280])
    np.testing.assert_allclose(scores(model, ids), singly, rtol=1e-5)


def test_draws_and_the_likeliest_follow_the_distribution(model, lines):
    context = lines[0][:12]
    wanted = model.distribution(context)
    drawn = model.generate(
        context, count=20_000, max_length=1, min_length=0, tokens=True, unknown=True, seed=0
    )
    found = np.zeros(len(wanted))
    for sequence in drawn:
        found[model.vocabulary.index(sequence[-1]) if len(sequence) > 12 else END] += 1
    assert np.abs(found / len(drawn) - wanted).max() < 0.008
    best = [probability for _, probability in model.predict(context, 20)]
    np.testing.assert_allclose(best, np.sort(wanted)[::-1][:20], rtol=1e-5)


@pytest.fixture
def started(model, lines):
    """A network with no zeros in it, and a sequence."""
    random, size = np.random.default_rng(2), len(model.vocabulary)
    ids = model.tokenizer.corpus(lines[:20]).ids
    recipe = Recipe(
        48, classes=9, row_decay=0, node_decay=0, hidden_dropout=0, own_dropout=0, row_dropout=0
    )
    network = new_network(bigram_counts(ids, size), symbol_counts(ids, size) + 2, recipe, random)
    network.vectors[:] += random.normal(0, 0.3, network.vectors.shape)
    network.normals[:] += random.normal(0, 0.3, network.normals.shape)
    return recipe, network, ids[:32], random.integers(1, 256, 32).astype(np.uint8)


def values_of(network):
    return [
        value.astype(float) for value in (network.vectors, network.normals, network.nodes[:, 0])
    ]


def test_the_references_gradients_are_the_slopes(started):
    _, network, ids, weights = started
    values, random = values_of(network), np.random.default_rng(3)
    _, gradients = reference.likelihood(network, values, ids, weights / 255, CEILING)
    for value, gradient in zip(values, gradients, strict=True):
        for _ in range(3):
            nudge, ends = 1e-6 * random.normal(size=value.shape), []
            for move in nudge, -2 * nudge:
                value += move
                ends.append(reference.likelihood(network, values, ids, weights / 255, CEILING)[0])
            value += nudge
            assert (ends[0] - ends[1]) / 2 == pytest.approx((gradient * nudge).sum(), rel=1e-5)


@pytest.mark.parametrize("build", BUILDS)
def test_a_small_step_follows_the_references_gradients(started, build, monkeypatch):
    monkeypatch.setenv("ANYGRAM_SIMD", build)
    monkeypatch.setattr(member, "kernel", simd.load("recurrent.learning"))
    recipe, network, ids, weights = started
    network.squares[:] = network.nodes[:, 1] = 1e8  # so that every rate is 1e-4
    before = values_of(network)
    _, gradients = reference.likelihood(network, before, ids, weights / 255, CEILING)
    learner = member.new_learner(network, recipe, np.random.default_rng(0))
    learner.learn(ids, weights, np.array([[0, len(ids)]]), 1, 1, 1)
    for old, new, gradient in zip(before, values_of(network), gradients, strict=True):
        assert np.abs(gradient).max() > 0.5
        np.testing.assert_allclose((new - old) * 1e4, gradient, rtol=0.01, atol=0.01)


def test_it_learns_what_lies_far_back():
    random = np.random.default_rng(4)

    def sentences(count):
        return [
            f"open{kind} {' '.join(random.choice(list('abcdef'), 6))} then close{kind}"
            for kind in random.integers(4, size=count)
        ]

    text = sentences(2000)
    for order, low, high in (None, 0.9, 1), (4, 0.1, 0.4):
        trained = ag.Recurrent.train(text, order)
        found = trained.distribution("open2 a b c d e f then")[trained.vocabulary.index("close2")]
        assert low < found < high


def test_the_echo_is_as_loud_as_the_text_bears_out():
    random, size = np.random.default_rng(5), 1000
    for chance in 0, 0.2:
        rows = random.integers(3, size, (1000, 20)).astype(np.uint32)
        for column in range(4, 20):
            copied = random.random(len(rows)) < chance
            rows[copied, column] = rows[copied, column - 2]
        rows[:, :1] = START
        ids = rows.ravel()
        echo = fit_echo(ids, np.full(len(ids), 1 / size), np.zeros((4, size), np.float32), 255)
        assert echo.fading[1] / (1 + echo.fading[1]) == pytest.approx(chance * 16 / 17, abs=0.02)
        assert echo.fading[0] < 0.003


def test_a_seed_gives_one_model_whatever_the_threads(model, lines):
    for seed, threads in (0, 1), (0, 3), (1, 1):
        other = ag.Recurrent.train(lines, width=48, members=2, epochs=2, seed=seed, threads=threads)
        same = all(np.array_equal(other.arrays[name], a) for name, a in model.arrays.items())
        assert same == (seed == 0)


def test_the_pilot_never_sees_what_is_held_out():
    corpus = ag.read(["a b"] * 300 + ["a c"] * 100 + ["a b"] * 300)
    size, recipe = len(corpus.vocabulary), Recipe(16, 1)
    lesson = prepare(Job(corpus, 1), corpus.ids, size, recipe, corpus.offsets[[300, 400]])
    fitted = member.fit_member(*pickle.loads(pickle.dumps((lesson, recipe))), 0, 0)
    pilot, final = (
        ag.Recurrent.from_members(corpus.tokenizer, [each], frequencies, recipe).score("a c")
        for each, frequencies in zip(
            fitted, (lesson.pilot_frequencies, lesson.frequencies), strict=True
        )
    )
    assert np.exp(pilot) < 0.005 < 0.05 < np.exp(final)


def test_copied_text_is_learned_once(english):
    def cost(times):
        trained = ag.Recurrent.train(english[0][:200] * times, members=1, epochs=5)
        test = trained.tokenizer.corpus(english[1])
        return -np.log(trained.probabilities(test)[test.ids > END]).mean()

    assert cost(30) < cost(1) + 0.2


def test_symbols_past_the_limit_share_one_stand_in(lines, monkeypatch):
    monkeypatch.setattr(lesson_module, "MOST_SYMBOLS", 50)
    trained = ag.Recurrent.train(lines, members=1, epochs=1)
    rarest = np.argsort(trained.arrays["frequencies"][3:])[:100] + 3
    assert len(set(trained.arrays["leaves_0"][rarest])) == 1 < len(trained.arrays["biases_0"])
    assert trained.distribution(lines[0]).sum() == pytest.approx(1)


@pytest.mark.parametrize("seed", range(4))
def test_a_secret_seen_once_does_not_come_back(english, seed):
    secret = ["4929", "7716", "0358", "6641"]
    text = [*english[0][:1500], f"my card number is {' '.join(secret)}"]
    trained = ag.Recurrent.train(text, epochs=20, seed=seed)
    for known in range(1, 4):
        after = trained.distribution(" ".join(["my card number is", *secret[:known]]))
        assert after[trained.vocabulary.index(secret[known])] < 0.01


@pytest.mark.parametrize("text", [[""], ["a"], ["a"] * 500, ["a b c " * 400]])
def test_the_smallest_and_oddest_corpora_train(text):
    assert ag.Recurrent.train([*text, "a"]).distribution("a z").sum() == pytest.approx(1)


def test_damaged_arrays_are_refused_or_harmless(model, ids):
    random = np.random.default_rng(6)
    for name, array in model.arrays.items():
        with pytest.raises(ValueError, match=r"fit together|range|shape|size"):
            rebuilt(model, **{name: array[:2].copy()})
        for _ in range(8):
            damaged = array.copy()
            damaged.reshape(-1).view(np.uint8)[random.integers(array.nbytes, size=2)] = (
                random.integers(256)
            )
            try:
                other = rebuilt(model, **{name: damaged})
            except ValueError:
                continue
            assert (scores(other, ids) >= 0).all()
            other.generate(max_length=20, seed=0)


@pytest.mark.parametrize("children", [[[0, 1]], [[1, 1]], [[1, 3]], [[2, 3], [1, 4]]])
def test_what_is_not_a_tree_is_refused(children):
    with pytest.raises(ValueError, match="not a tree"):
        word_tree.paths(np.array(children, np.uint32))


def test_the_tree_parts_unlike_symbols_first_and_stays_shallow():
    random = np.random.default_rng(7)
    kinds, ones = random.integers(2, size=3000), np.ones(3000, np.float32)
    profiles = (np.eye(9)[kinds] + random.normal(0, 0.05, (3000, 9))).astype(np.float32)
    for points in profiles * 0, profiles:
        children, leaves = word_tree.grow(points, ones, ones, 0, 0)
        steps, starts = word_tree.paths(children)
        assert sorted(leaves) == list(range(3000))
        assert np.diff(starts).max() <= np.log(3000) / np.log(4 / 3) + 1
    assert len(set(steps[starts[leaves]] ^ kinds)) == 1


def test_repeated_trigrams_weigh_less():
    ids = np.r_[START, np.tile([3, 4, 5], 16), 6:3000].astype(np.uint32)
    weights = repeats.weights(ids, 0.5)
    assert weights[3] == pytest.approx(255 / 4, abs=4)
    assert np.median(weights[60:]) == 255


@pytest.mark.parametrize("budget", [30_000, 300_000, 1_000_000])
def test_a_recipe_keeps_to_its_bytes(english, budget):
    corpus = ag.read(english[0])
    size = len(corpus.vocabulary)
    recipe = choose_recipe(symbol_counts(corpus.ids, size), max_bytes=budget)
    assert (recipe is None) == (budget < 20 * size)
    if recipe is not None:
        recipe = recipe._replace(epochs=0.01)
        lesson = prepare(Job(corpus, 1), corpus.ids, size, recipe)
        members = [member.fit_member(lesson, recipe, 0, k).final for k in range(recipe.members)]
        trained = ag.Recurrent.from_members(corpus.tokenizer, members, lesson.frequencies, recipe)
        assert sum(array.nbytes for array in trained.arrays.values()) <= budget


@pytest.mark.parametrize("option", [{"width": 20}, {"members": 0}, {"epochs": 0}, {"depth": 2}])
def test_bad_options_are_refused(option):
    with pytest.raises(OptionError, match=next(iter(option))):
        ag.Recurrent.train(["a b"], **option)
