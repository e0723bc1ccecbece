"""The aggregate model's study as a page."""

import numpy as np

from anygram.analysis import aggregate_plots as plots
from anygram.analysis.aggregate_study import RANK, Facts, Study
from anygram.analysis.page import Page

SHOWN_CLASSES = 64


def report(study: Study, subject: str = "") -> Page:
    """Lays a study out. `subject` says what the data are. Write the page with its `save`."""
    page = Page("The aggregate Markov model")
    page.paragraph("The model predicts each word from the one before, through a hidden class c:")
    page.paragraph("p(w₂ | w₁) = Σ p(w₂ | c) p(c | w₁)")
    page.paragraph(f"EM is the textbook algorithm unless it is called regularised. {subject}")
    for section in _data, _baselines, _learning, _samples, _sizes, _restarts:
        section(page, study)
    return page


def _data(page: Page, study: Study) -> None:
    def answers(facts: Facts) -> list[object]:
        return [
            facts.sentences,
            facts.words,
            f"{round(facts.mean_length):,} ({facts.mean_length:,.2f})",
            f"{facts.unknown_fraction:.2%}",
            facts.pairs,
            facts.unshared_pairs,
            "none" if facts.ranked_word is None else facts.ranked_word,
        ]

    questions = [
        "Sentences",
        "Words, with unknown words but no start or end markers",
        "Average sentence length",
        "Fraction of words that are the unknown word",
        "Distinct word pairs",
        "Word pairs seen in this set but not in the other",
        f"The {RANK}st most common word, counting the unknown word",
    ]
    page.heading("The data")
    page.table(["", "Training", "Test"], zip(questions, *map(answers, study.facts), strict=True))
    page.paragraph(
        f"The vocabulary has {len(study.model.vocabulary):,} entries,"
        " with the unknown word and the two markers."
    )
    if study.unscored:
        page.paragraph(
            f"{study.unscored:,} test words never occur in training, so no unsmoothed model can"
            " predict them. Every test perplexity below leaves them out. To keep them, read the"
            " text with --min-count 2, which lets training see the unknown word."
        )


def _baselines(page: Page, study: Study) -> None:
    page.heading("Unigrams and bigrams")
    page.paragraph("Perplexities count each sentence's end. Its start is never predicted.")
    rows = ([name.capitalize(), *values] for name, values in study.baselines.items())
    page.table(["Model", "Training perplexity", "Test perplexity"], rows)


def _learning(page: Page, study: Study) -> None:
    history = study.model.history
    train, test, best = history["train"], history["valid"], int(history["valid"].argmin())
    page.heading(f"EM with {study.model.classes} classes")
    moments = [
        ("At the random initialisation", 0),
        ("After one iteration", 1),
        ("At the lowest test perplexity", best),
        ("At the end", len(train) - 1),
    ]
    rows = ([name, step, train[step], test[step]] for name, step in moments)
    page.table(["", "Iteration", "Training perplexity", "Test perplexity"], rows)
    page.figure(
        plots.plot_learning(history, study.baselines),
        "Perplexity after each iteration. The level lines are the plus-one baselines.",
    )


def _samples(page: Page, study: Study) -> None:
    page.heading("Sampled sentences")
    page.items(sample or "(an empty sentence)" for sample in study.samples)
    page.heading("The classes")
    marginal, tops = study.model.marginal, study.model.top_words(10)
    shown = np.argsort(-marginal, kind="stable")[:SHOWN_CLASSES].tolist()
    if len(shown) < len(tops):
        page.paragraph(f"These are the largest {len(shown)}.")
    lists = study.model.members(10), tops
    rows = (
        [c, 100 * marginal[c], *(" ".join(word for word, _ in each[c]) for each in lists)]
        for c in shown
    )
    page.paragraph(
        "Each class and its share of the text; the words that it emits far more than other classes"
        " do; and the words that it most likely emits."
    )
    page.table(["Class", "%", "Words that belong to it", "Likeliest words"], rows)


def _sizes(page: Page, study: Study) -> None:
    page.heading("The number of classes")
    page.paragraph(
        f"Perplexities after {study.model.settings['iterations']} iterations. The regularised model"
        " adds pseudo-counts and tempers the E-step, which is what Aggregate.train does by default."
    )
    rows = ([size, *found, *study.regularised_sizes[size]] for size, found in study.sizes.items())
    page.table(["Classes", "Training", "Test", "Regularised, training", "Regularised, test"], rows)
    page.figure(
        plots.plot_sizes(study.sizes, study.regularised_sizes),
        "Perplexity against the number of classes.",
    )


def _restarts(page: Page, study: Study) -> None:
    finals = {init: np.array(curves)[:, :, -1] for init, curves in study.restarts.items()}
    finals["all"] = np.hstack(list(finals.values()))
    page.heading("Restarts and initialisations")
    page.items(
        [
            "uniform: every entry of both factors is drawn from 0.1 to 1, as in the textbook.",
            "peaked: each word favours a few classes at random, and keeps its frequency.",
            "frequent: frequent words that are unlike each other found a class each.",
        ]
    )
    rows = (
        [init, runs.shape[1], *np.percentile(runs, [0, 50, 100], axis=1).T.ravel()]
        for init, runs in finals.items()
    )
    spread = [f"{name} {of}" for name in ("Training", "Test") for of in ("min", "median", "max")]
    page.table(["Initialisation", "Runs", *spread], rows)
    page.figure(
        plots.plot_restarts(study.restarts, study.baselines),
        "The median over all runs, with bars from the minimum to the maximum.",
    )
    page.figure(
        plots.plot_initialisations(study.restarts),
        "The same for each initialisation, with a band from the minimum to the maximum.",
    )
    page.figure(
        plots.plot_training_against_test(study.restarts),
        "Training against test perplexity, for every run at every iteration.",
    )
