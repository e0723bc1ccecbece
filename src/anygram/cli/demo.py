"""anygram demo"""

import re

import click

from anygram.cli.common import echo_table
from anygram.corpus import read
from anygram.models.kneser_ney import KneserNey
from anygram.models.pitman_yor import VPYLM
from anygram.models.recommended import train

PROMPTS = ("the return value", "an exception is", "if the object does not")
BLOCK = 20  # sentences held out together, so that the test is not the training text's next line


def python_help() -> tuple[list[str], list[str]]:
    """The sentences of Python's own help, each once, as training and test text."""
    from pydoc_data.topics import topics

    text = " ".join(topics[name] for name in sorted(topics)).lower()
    words = (re.findall(r"\w+|[,;:]", sentence) for sentence in re.split(r"\.\s", text))
    sentences = list(dict.fromkeys(" ".join(sentence) for sentence in words if sentence))
    split: tuple[list[str], list[str]] = [], []
    for number, sentence in enumerate(sentences):
        split[number // BLOCK % 10 == 9].append(sentence)
    return split


@click.command("demo")
def command() -> None:
    """Train on the English that ships with Python, and show what comes out."""
    training, test = python_help()
    corpus = read(training, min_count=2)
    click.echo(f"Training on {corpus.symbols:,} words of Python's own help.\n")
    best = train(corpus)
    models = {
        "Kneser-Ney, order 5": KneserNey.train(corpus),
        "VPYLM, no fixed order": VPYLM.train(corpus),
        "recommended": best,
    }
    rows = [[name, f"{model.perplexity(test):.1f}"] for name, model in models.items()]
    echo_table([["model", "held-out perplexity"], *rows])
    click.echo()
    for prompt in PROMPTS:
        guesses = best.predict(prompt, top=4, start=False)
        click.echo(f"{prompt} ...  " + "   ".join(f"{word} {p:.0%}" for word, p in guesses))
