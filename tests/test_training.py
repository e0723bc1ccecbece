"""Every trainer, on awkward corpora and with mistaken options."""

import threading
from functools import partial

import numpy as np
import pytest
from internals import ONE_SHARD, shards_of

import anygram as ag
from anygram.errors import InputError, OptionError
from anygram.symbols import START

NAN, INF = float("nan"), float("inf")
VALID = ["the cat sat on the dog", "a bird sang"] * 25
SAMPLERS = {
    "hpylm": ag.HPYLM.train,
    "vpylm": ag.VPYLM.train,
    "recommended": ag.train,
    "accurate": partial(ag.train, preset="accurate"),
}
TRAINERS = {
    "kn": ag.KneserNey.train,
    "additive": ag.Additive.train,
    **SAMPLERS,
    "recommended with valid": partial(ag.train, valid=VALID),
    "accurate with valid": partial(ag.train, preset="accurate", valid=VALID),
    "aggregate": lambda corpus, order=None, **options: ag.Aggregate.train(corpus, **options),
}
FOUR = ["the cat sat", "the dog sat", "a cat ran", "the cat ran home"]
every_trainer = pytest.mark.parametrize("train", TRAINERS.values(), ids=TRAINERS)
every_sampler = pytest.mark.parametrize("train", SAMPLERS.values(), ids=SAMPLERS)


def assert_sound(model, *contexts):
    for context in ("", "never seen before", *contexts):
        mass = model.distribution(context)
        assert mass.sum() == pytest.approx(1, abs=1e-5)
        assert np.delete(mass, START).min() > 0
        assert -np.inf < model.score(context) < 0


def markov_genome(seed, length):
    """Bases that each depend on the two before."""
    rng, bases = np.random.default_rng(seed), [0, 0]
    totals = rng.dirichlet([2] * 4, (4, 4)).cumsum(axis=-1).tolist()
    for level in rng.random(length).tolist():
        bases.append(sum(total < level for total in totals[bases[-2]][bases[-1]][:3]))
    return "".join("ACGT"[base] for base in bases)


def fingerprint(model):
    arrays = {name: array.tobytes() for name, array in model.arrays.items()}
    return model.info(), arrays, [fingerprint(part) for part in model.parts]


@pytest.fixture(scope="module")
def lines(english):
    """Just enough text for the recommended model to hold some out."""
    return english[0][:500]


@every_trainer
def test_four_short_sentences(train):
    model = train(FOUR, order=3)
    assert_sound(model, "the", "the cat")
    assert model.score("the cat sat") > model.score("sat cat the")


@every_trainer
def test_one_word(train):
    model = train(["hello"])
    assert_sound(model, "hello", "hello hello")
    assert model.score("hello") > model.score("goodbye")


@every_trainer
@pytest.mark.parametrize("order", [1, 20])
def test_orders(train, lines, order):
    assert_sound(train(lines, order=order), lines[7], " ".join(lines[:30]))


@pytest.mark.parametrize("name", [name for name in TRAINERS if name != "aggregate"])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_order_caps_the_context(name, lines, order):
    model, recent = TRAINERS[name](lines, order=order), ["of", "the"][3 - order :]
    first, second = (model.distribution([*older, *recent]) for older in (["value"], ["is", "a"]))
    np.testing.assert_array_equal(first, second)


@every_trainer
def test_a_capped_vocabulary_in_which_no_count_is_one(train, lines):
    model = train(lines * 2, order=3, max_vocabulary=20)
    assert len(model.vocabulary) == 23
    assert_sound(model, "of the")
    assert model.predict("of the", top=1)[0][0] == "<unk>"


@every_trainer
def test_characters(train, lines):
    model = train(lines[:120], unit="char")
    assert_sound(model, "th")
    assert model.score("the statement") > model.score("hte ttsamenet")


@every_trainer
def test_one_long_line(train, english):
    line = " ".join(english[0][:500])
    model = train([line])
    assert_sound(model, line)
    assert model.score(line) == pytest.approx(
        -np.log(model.perplexity([line])) * (len(line.split()) + 1)
    )


def test_a_line_of_a_million_words_is_summed_in_double_precision():
    line = "a b " * 500_000
    model = ag.Additive.train([line], order=1, k=0)
    expected = 1e6 * np.log(5e5 / (1e6 + 1)) - np.log(1e6 + 1)
    assert model.score(line) == pytest.approx(expected, rel=1e-11)


@every_trainer
def test_a_declared_vocabulary_gives_unseen_symbols_a_probability(train, lines):
    declared = [*sorted(set(" ".join(lines).split()))[::2], "absent1", "absent2"]
    model = train(lines, vocabulary=declared)
    assert list(model.vocabulary)[3:] == declared
    assert_sound(model, "absent1 absent2")
    assert model.evaluate(["absent2"]).oov == 0


@pytest.mark.parametrize("name", ["kn", "additive", "aggregate", *SAMPLERS])
def test_declared_ids(name):
    rows = np.random.default_rng(0).integers(0, 40, (100, 30))
    model = TRAINERS[name](list(rows), vocabulary=300)
    assert model.score(rows[0, :3]) > model.score(np.array([299, 298, 297])) > -np.inf


@every_trainer
@pytest.mark.parametrize(
    "text", [["the cat sat on the mat"] * 600, ["the " * 3000]], ids=["line", "word"]
)
def test_repeats(train, text):
    model = train(text)
    assert_sound(model, text[0])
    assert model.perplexity(text) < 3


def test_one_symbol_repeated_across_shards():
    with shards_of(1000):
        model = ag.VPYLM.train(["the " * 4000], sweeps=3)
    assert_sound(model, "the " * 90, "the " * 300)
    assert model.perplexity(["the " * 4000]) < 1.01


@every_trainer
def test_no_word_repeats(train):
    assert_sound(train([f"a{i} b{i} c{i}" for i in range(700)]), "a1 b1")


@every_trainer
@pytest.mark.parametrize("corpus", [[], ["", "  "]])
def test_no_text_is_refused(train, corpus):
    with pytest.raises(InputError):
        train(corpus)


@pytest.mark.parametrize("preset", ["default", "accurate"])
@pytest.mark.parametrize("valid", [VALID, ["qqq zzz"] * 300], ids=["other words", "unknown words"])
def test_a_poor_validation_text_does_little_harm(english, lines, preset, valid):
    model, plain = ag.train(lines, valid=valid, preset=preset), ag.KneserNey.train(lines)
    assert_sound(model, "of the")
    found, usual = (m.evaluate(english[1]).perplexity_excluding_oov for m in (model, plain))
    assert found < 1.25 * usual


@pytest.mark.parametrize("preset", ["default", "accurate"])
def test_the_validation_text_is_not_learned(lines, preset):
    odd = "statement of of if the a statement is is"
    tuned = ag.train(lines, valid=[odd] * 5 + lines[:50], preset=preset)
    assert tuned.score(odd) < ag.train(lines + [odd] * 5, preset=preset).score(odd) - 15


@every_sampler
def test_a_seed_gives_the_same_model_on_any_number_of_threads(train, english):
    corpus = ag.read(english[0][:700])
    with shards_of(1500):
        one, two, other = (train(corpus, threads=t, seed=s) for t, s in [(1, 5), (2, 5), (2, 6)])
    assert fingerprint(one) == fingerprint(two)
    assert one.score(english[1][0]) != other.score(english[1][0])


def shard_cost(train, corpus, test, seeds):
    """The perplexity with about 16 shards over that with one, averaged over seeds."""
    found = []
    for size in corpus.symbols // 16, ONE_SHARD:
        with shards_of(size):
            found.append(np.mean([train(corpus, seed=s).perplexity(test) for s in range(seeds)]))
    return found[0] / found[1]


@pytest.mark.parametrize("name", ["hpylm", "vpylm"])
@pytest.mark.parametrize(
    ("options", "seeds"), [({}, 6), ({"min_count": 2}, 6), ({"unit": "char"}, 8)], ids=str
)
def test_shards_cost_little_perplexity(name, english, options, seeds):
    corpus = ag.read(english[0][: 1500 if "unit" in options else None], **options)
    assert shard_cost(SAMPLERS[name], corpus, english[1], seeds) == pytest.approx(1, abs=0.003)


@pytest.mark.parametrize("name", ["hpylm", "vpylm"])
def test_shards_cost_little_perplexity_on_dna(name):
    genome = markov_genome(0, 50_000)
    corpus = ag.read([genome[:30_000]], unit="dna")
    assert shard_cost(SAMPLERS[name], corpus, [genome[30_000:]], 1) == pytest.approx(1, abs=0.003)


@pytest.mark.parametrize("shard_size", [ONE_SHARD, 300])
@pytest.mark.parametrize(("name", "order"), [("hpylm", 3), ("vpylm", 3), ("vpylm", None)])
def test_a_callback_sees_each_sweep(name, order, shard_size, lines):
    corpus, sweeps = ag.read(lines), []
    with shards_of(shard_size):
        model = SAMPLERS[name](corpus, order, sweeps=6, callback=sweeps.append)
        assert fingerprint(model) == fingerprint(SAMPLERS[name](corpus, order, sweeps=6))
    assert [sweep.number for sweep in sweeps] == [1, 2, 3, 4, 5, 6]
    for sweep in sweeps:
        assert sweep.perplexity == pytest.approx(np.exp(-sweep.log_likelihood / corpus.symbols))
        assert len(sweep.discounts) == len(sweep.strengths) == len(model.discounts)
        assert ((sweep.discounts > 0) & (sweep.discounts < 1) & (sweep.strengths > 0)).all()
        assert sweep.depths.sum() == corpus.symbols
        assert len(sweep.depths) == order if order else len(sweep.depths) > 5
        assert 100 < sweep.nodes <= 1 + sweep.depths @ np.arange(len(sweep.depths))
    assert sweeps[-1].perplexity < sweeps[0].perplexity
    assert sweeps[-1].discounts[1] != sweeps[-2].discounts[1]
    if name == "hpylm":
        assert sweeps[-1].depths.tolist() == [0, len(lines), corpus.symbols - len(lines)]


@pytest.mark.parametrize("name", ["recommended", "accurate", "recommended with valid"])
def test_the_recommended_model_numbers_its_sweeps_in_order(name, lines):
    sweeps = []
    TRAINERS[name](lines, callback=sweeps.append)
    assert len(sweeps) > 5
    assert [sweep.number for sweep in sweeps] == list(range(1, len(sweeps) + 1))


def test_a_larger_first_value_of_the_stop_prior_gives_fewer_nodes(lines):
    nodes = []
    for prior in (1, 4), (1, 1), (4, 1):
        sweeps = []
        ag.VPYLM.train(lines, stop_prior=prior, callback=sweeps.append)
        nodes.append(sweeps[-1].nodes)
    assert nodes[0] > nodes[1] > nodes[2]


@every_sampler
def test_an_interrupt_leaves_nothing_running(train, lines):
    before, seen = set(threading.enumerate()), []

    def interrupt(sweep):
        seen.append(sweep.number)
        if sweep.number == 2:
            raise KeyboardInterrupt

    with shards_of(300), pytest.raises(KeyboardInterrupt):
        train(lines, threads=2, callback=interrupt)
    assert seen == [1, 2]
    assert set(threading.enumerate()) <= before


BAD_OPTIONS = {
    "kn": {
        "order": [0, 65, 2.5, NAN, None, "3", True],
        "prune": [(1, 0), (-1,), (NAN,), (0,) * 6, 1, None],
        "seed": [1],
    },
    "additive": {"order": [0, NAN, None], "k": [-1, NAN, INF, "1", None]},
    "hpylm": {
        "order": [-1, None],
        "sweeps": [0, 1, NAN, 2.5],
        "seed": [-1, NAN, 2**63, "x"],
        "stop_prior": [(1, 1)],
        "callback": [3],
    },
    "vpylm": {
        "order": [0, INF],
        "stop_prior": [1, (1,), (0, 1), (1, NAN), (INF, 1), "ab"],
        "threads": [0, -1, NAN, 1.5],
        "oder": [3],
    },
    "recommended": {
        "order": [0, NAN],
        "preset": ["best", None, NAN],
        "seed": [NAN, -1],
        "callback": ["print"],
        "unit": ["letters"],
        "min_count": [NAN],
    },
}


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        (name, option, value)
        for name, options in BAD_OPTIONS.items()
        for option, values in options.items()
        for value in values
    ],
    ids=str,
)
def test_a_bad_option_is_named_in_one_line(name, option, value):
    with pytest.raises(OptionError, match=option) as caught:
        TRAINERS[name](FOUR, **{option: value})
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("valid", [[], [""], ["the"], "no such file.txt"])
def test_an_unusable_validation_text_is_refused(valid):
    with pytest.raises(ag.AnygramError):
        ag.train(FOUR, valid=valid)


@pytest.mark.parametrize("seed", range(3))
def test_the_recommended_model_finds_no_base_for_dna(seed):
    assert ag.train([markov_genome(seed, 30_000)], unit="dna").parts == ()


@pytest.mark.parametrize("name", ["kn", "additive", "aggregate", *SAMPLERS])
def test_ambiguous_bases_are_not_scored(name):
    genome = markov_genome(0, 4000).replace("ACG", "ANG")
    model = TRAINERS[name]([genome, "N", "NNAN"], unit="dna")
    for context in "", "AN", "NAC", genome:
        assert model.distribution(context).sum() == pytest.approx(1, abs=1e-5)
    assert model.evaluate([genome]).symbols == len(genome) - genome.count("N") + 1


@pytest.mark.parametrize("prior", [(1e-3, 1e-3), (1e-3, 1e6), (1e6, 1e-3), (1e6, 1e6)])
def test_extreme_stop_priors(lines, prior):
    assert_sound(ag.VPYLM.train(lines, stop_prior=prior, sweeps=3, callback=repr), lines[3])


def test_each_preset_beats_the_one_before_on_english(english):
    corpus = ag.read(english[0], min_count=2)
    plain, default, accurate = (
        TRAINERS[name](corpus).perplexity(english[1]) for name in ("kn", "recommended", "accurate")
    )
    assert accurate < default < 0.97 * plain
