"""The options that say how input is read, for every command. Their names are those of Python."""

from collections.abc import Callable
from typing import Any

import click

from anygram.cli.common import FILE, Command
from anygram.corpus.options import FILE_FORMATS


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def add(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def _track(ctx: click.Context, param: click.Parameter, value: str | None) -> int | str | None:
    return int(value) if value and value.isdecimal() else value


def _separator(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    return "\t" if value in ("\\t", "tab") else value


_normalize = click.option(
    "--normalize", type=click.Choice(["ccnet"]), help="First normalise the text as CCNet does."
)

# For a command whose own --format names its output.
source_options_but_format = _together(
    click.option("--encoding", help="The text's encoding.  [default: UTF-8]"),
    click.option("--field", metavar="NAME", help="The column or JSON field that holds the text."),
    click.option("--group", metavar="NAME", help="A token a row: the column naming its sequence."),
    click.option("--sort", metavar="NAME", help="The column that orders each group."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--weight", metavar="NAME", help="The column that counts each row."),
    click.option(
        "--separator", callback=_separator, help="What stands between tokens, such as , or tab."
    ),
    click.option("--skip-malformed", is_flag=True, help="Leave out damaged lines and rows."),
    click.option("--track", callback=_track, help="midi: the tune's track, by name or from 1."),
)

# SourceOptions, for every command that reads a file.
source_options = _together(
    click.option(
        "--format",
        type=click.Choice(FILE_FORMATS),
        metavar="FORMAT",
        help=f"{', '.join(FILE_FORMATS)}.  [default: by name and content]",
    ),
    source_options_but_format,
)

# ReadOptions, for the commands that learn a vocabulary.
reading_options = _together(
    click.option(
        "--unit",
        "--tokenizer",
        help="word (default), prose, char, byte, id, tuple, dna, protein, midi, or a subword"
        " tokeniser's file.",
    ),
    click.option("--lowercase", is_flag=True, help="Fold the text to lower case."),
    click.option("--verbatim", is_flag=True, help="word: keep tokens exactly as KenLM does."),
    _normalize,
    click.option("--min-count", type=int, help="Treat rarer symbols as unknown."),
    click.option("--max-vocabulary", type=int, help="Keep only this many symbols."),
    click.option("--vocabulary", type=FILE, help="A file that lists the symbols."),
    click.option("--letters27", is_flag=True, help="char: only a to z and the space."),
    click.option("--join-lines", is_flag=True, help="char: join the lines of each paragraph."),
    click.option("--both-strands", is_flag=True, help="dna: add each reverse complement."),
    click.option("--intervals", is_flag=True, help="midi: steps between notes, not pitches."),
    click.option("--durations", is_flag=True, help="midi: each note with its length in beats."),
    source_options,
)

# The arguments of Model.with_tokenizer, for the commands that open a model.
tokenizer_options = _together(
    click.option(
        "--tokenizer", type=FILE, help="A SentencePiece or tokenizer.json file to cut the text."
    ),
    _normalize,
)
