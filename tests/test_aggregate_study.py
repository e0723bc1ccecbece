import math

import numpy as np
import pytest
from scipy import sparse

from anygram.analysis import aggregate_plots as plots
from anygram.analysis import aggregate_study as study
from anygram.analysis.page import Page
from anygram.formats import figures

QUICK = "--classes", 3, "--iterations", 3, "--restarts", 2, "--sizes", "1,2"


@pytest.fixture
def plotting():
    pytest.importorskip("matplotlib")


def test_the_facts_and_baselines_are_those_worked_by_hand():
    data = study.read_data(["a b a", "b <unk>"], ["a a", "b", "b a"])
    train, test = study.data_facts(data)
    assert train == (2, 5, 2.5, 0.2, 7, 3, None)
    assert test == (3, 5, 5 / 3, 0, 6, 2, None)
    found = study.baselines(data)
    assert found["unsmoothed unigram"].train == pytest.approx(7 / 64 ** (1 / 7))
    assert found["plus-one unigram"].test == pytest.approx(11 / 3)
    assert found["unsmoothed bigram"] == (pytest.approx(64 ** (1 / 7)), math.inf)
    assert found["plus-one bigram"].test == pytest.approx(6 / 64 ** (1 / 8))


def test_the_ranked_word_is_the_31st():
    lines = [" ".join([f"w{rank}"] * (50 - rank)) for rank in range(1, 41)]
    assert study.data_facts(study.read_data(lines, lines[::-1]))[1].ranked_word == "w31"


def test_the_study_is_consistent_and_its_plots_show_it(plotting, english):
    found = study.study(
        study.read_data(*english), classes=4, iterations=5, restarts=3, sizes=[1, 4]
    )
    history = found.model.history
    assert found.unscored > 0
    assert found.sizes[1] == pytest.approx(found.baselines["unsmoothed unigram"], rel=1e-5)
    assert found.sizes[4] == (history["train"][-1], history["valid"][-1])
    assert np.array_equal(found.restarts["uniform"].test[0], history["valid"])

    lines = plots.plot_learning(history, found.baselines).axes[0].lines
    assert len(lines) == 6
    assert np.array_equal(lines[1].get_xydata().T, [range(1, 6), history["valid"][1:]])
    points = plots.plot_training_against_test(found.restarts).axes[0].collections
    assert sum(len(each.get_offsets()) for each in points) == 3 * 3 * 5


def test_the_report_is_one_page_from_counts(plotting, run, english, tmp_path):
    data = study.read_data(*english, max_vocabulary=50)
    paths = [tmp_path / name for name in ("train.npz", "test.npz", "words", "report.html")]
    sparse.save_npz(paths[0], data.train.to_scipy())
    sparse.save_npz(paths[1], data.test.to_scipy())
    paths[2].write_text("\n".join(f"<script>{i}" for i in range(53)))
    arguments = *paths[:2], "--words", paths[2], "-o", paths[3], *QUICK
    assert run("report", "aggregate", *arguments)[0] == 0
    page = paths[3].read_text("utf-8")
    assert page.count('<img src="data:') == page.count("src=") == 5
    assert f">{len(english[0]):,}<" in page
    assert "&lt;script&gt;" in page
    assert "<script" not in page


def test_text_stays_text(plotting):
    figure, axes = figures.new_figure()
    axes.set_title(figures.label("$\\frac$ \x1b 日本"))
    page = Page("<b>")
    page.figure(figure, '"><i>')
    page.table(["<u>", "n"], [["\0", 1234], ["", math.inf]])
    assert not any(markup in page.html() for markup in ("<b>", "<i>", "<u>", "\0"))
    assert ">1,234<" in page.html()
