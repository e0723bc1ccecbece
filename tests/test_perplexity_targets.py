"""Test perplexity on the Penn Treebank, with default settings."""

import pytest

import anygram as ag


@pytest.fixture(scope="module")
def ptb(data):
    return ag.read(data / "ptb" / "train.txt"), data / "ptb" / "test.txt"


def test_kneser_ney_equals_kenlm(ptb):
    assert ag.KneserNey.train(ptb[0]).perplexity(ptb[1]) == pytest.approx(141.19, rel=2e-4)


def test_hpylm(ptb):
    assert ag.HPYLM.train(ptb[0]).perplexity(ptb[1]) <= 139.8


@pytest.fixture(scope="module")
def vpylm(ptb):
    return {order: ag.VPYLM.train(ptb[0], order).perplexity(ptb[1]) for order in (None, 5, 8)}


def test_vpylm_with_no_fixed_order_beats_order_5(vpylm):
    assert vpylm[None] <= min(140.0, vpylm[5])


def test_vpylm_with_no_fixed_order_is_no_worse_than_order_8(vpylm):
    assert vpylm[None] <= vpylm[8]


def test_the_recommended_model(ptb):
    assert ag.train(ptb[0]).perplexity(ptb[1]) <= 107


def test_the_accurate_preset(ptb):
    model = ag.train(ptb[0], preset="accurate")
    assert model.perplexity(ptb[1]) <= 98
    assert model.perplexity(ptb[1], adapt="document") <= 82
