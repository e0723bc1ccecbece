import gzip

import numpy as np
import pytest
import scipy.io
from scipy import sparse

import anygram as ag
from anygram.corpus.pairs import bigram_counts
from anygram.errors import InputError, OptionError

WORDS = ["UNK", "BOS", "EOS", "a", "b"]
SMALL = np.array(
    [[0, 0, 1, 0, 0], [1, 0, 0, 2, 0], [0, 0, 0, 0, 0], [0, 0, 1, 0, 1], [0, 0, 1, 0, 0]]
)


@pytest.fixture(scope="module")
def sets(english):
    """The training and test corpora, and then their counts."""
    train = ag.read(english[0], max_vocabulary=300)
    corpora = train, train.tokenizer.corpus(english[1])
    return *corpora, *(bigram_counts(c.ids, len(c.vocabulary)).to_scipy() for c in corpora)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        (ag.Aggregate, {"classes": 6, "iterations": 4}),
        *((ag.Additive, {"order": order, "k": k}) for order in (1, 2) for k in (0, 0.5, 1)),
    ],
)
def test_counts_train_and_evaluate_as_their_text_does(sets, model, settings):
    train, test, train_counts, test_counts = sets
    from_text = model.train(train, **settings)
    from_counts = model.train(train_counts, words=list(train.vocabulary), **settings)
    for text, counts in (train, train_counts), (test, test_counts):
        expected = from_text.evaluate(text)
        for found in from_counts.evaluate(counts), from_counts.evaluate(text):
            assert found.perplexity == pytest.approx(expected.perplexity, rel=1e-6)
            assert found.symbols == expected.symbols
    for start in True, False:
        np.testing.assert_allclose(
            from_counts.distribution(start=start), from_text.distribution(start=start), rtol=1e-5
        )


def write_gzip(path, matrix):
    with gzip.open(path, "wb") as file:
        scipy.io.mmwrite(file, matrix)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("counts.npz", sparse.save_npz),
        ("dense.npz", lambda path, matrix: np.savez(path, matrix.toarray())),
        ("counts.mtx", scipy.io.mmwrite),
        ("counts.MTX.gz", write_gzip),
        ("counts.mat", lambda path, matrix: scipy.io.savemat(path, {"N": matrix * 1.0, "V": 5})),
    ],
)
def test_each_file_format_is_read(tmp_path, name, write):
    write(tmp_path / name, sparse.csr_array(SMALL))
    (tmp_path / "words").write_bytes("\r\n".join(WORDS).encode("utf-8-sig"))
    model = ag.Additive.train(tmp_path / name, k=0, words=tmp_path / "words")
    assert dict(model.predict("a")) == {"</s>": 0.5, "b": 0.5}
    assert model.perplexity(str(tmp_path / name)) == model.perplexity(SMALL)

    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:60])
    with pytest.raises(ag.AnygramError, match=name):
        model.perplexity(tmp_path / name)


@pytest.mark.parametrize("kind", [object, str])
def test_a_matlab_word_list_is_read(tmp_path, kind):
    scipy.io.savemat(tmp_path / "words.mat", {"wordlist": np.array(WORDS, kind)})
    assert ag.Aggregate.train(SMALL, 2, words=tmp_path / "words.mat").vocabulary[3:] == ["a", "b"]


def changed(row, column, value):
    matrix = SMALL.astype(float)
    matrix[row, column] = value
    return sparse.csr_array(matrix)


@pytest.mark.parametrize("model", [ag.Aggregate, ag.Additive])
@pytest.mark.parametrize(
    ("matrix", "words", "cause"),
    [
        (changed(3, 4, -1), WORDS, "row 3, column 4 .* negative"),
        (changed(3, 4, np.nan), WORDS, "NaN"),
        (changed(3, 4, np.inf), WORDS, "outside"),
        (changed(3, 1, 1), WORDS, "start word"),
        (changed(2, 3, 1), WORDS, "end word"),
        (SMALL[:4], WORDS, "square"),
        (SMALL * 1j, WORDS, "real numbers"),
        (SMALL * 0, WORDS, "no pairs"),
        (SMALL, WORDS[:4], "4 words but the counts have 5"),
        (SMALL, [*WORDS[:4], "a"], "'a' twice"),
        (SMALL, [*WORDS[:4], "5 b"], "entry 5"),
        (["a b"], WORDS, "matrix"),
        (sparse.coo_array((10**9, 10**9)), None, "rows"),
    ],
)
def test_bad_counts_name_their_fault(model, matrix, words, cause):
    with pytest.raises(InputError, match=cause):
        model.train(matrix, words=words)


def test_what_counts_cannot_do_is_refused(tmp_path):
    with pytest.raises(OptionError, match="order 1 or 2"):
        ag.Additive.train(SMALL, order=3, words=WORDS)
    with pytest.raises(OptionError, match="min_count"):
        ag.Aggregate.train(SMALL, words=WORDS, min_count=2)
    with pytest.raises(OptionError, match="give text"):
        ag.Additive.train(["a b"], order=3).perplexity(SMALL)
    scipy.io.savemat(tmp_path / "both.mat", {"train": SMALL, "test": SMALL})
    with pytest.raises(InputError, match="train, test"):
        ag.Aggregate.train(tmp_path / "both.mat", words=WORDS)
