"""anygram score"""

from pathlib import Path
from typing import Any

import click

from anygram.analysis.order_plots import save_figure
from anygram.analysis.selection.criteria import SelectionOptions
from anygram.analysis.selection.files import score_file
from anygram.cli import columns
from anygram.cli.common import FILE, adapt_option, say, threads_option
from anygram.cli.reading import source_options, tokenizer_options
from anygram.corpus.options import option_names
from anygram.models.base import Model
from anygram.models.loading import load


def _numbers(ctx: click.Context, param: click.Parameter, value: str | None) -> list[float] | None:
    return None if value is None else [click.FLOAT(item, param, ctx) for item in value.split(",")]


@click.command("score")
@click.argument("model", type=FILE)
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True, type=FILE)
@columns.output_option
@columns.to_option
@click.option("--max-perplexity", type=float, help="Keep only the rows at or below this.")
@click.option("--min-perplexity", type=float, help="Keep only the rows at or above this.")
@click.option("--max-oov", metavar="SHARE", help="Drop rows with more unknown symbols, as in 10%.")
@click.option(
    "--keep-best", metavar="AMOUNT", help="A share of rows (30%) or a token budget (50M)."
)
@click.option("--buckets", metavar="30,60", callback=_numbers, help="Label rows by percentile.")
@click.option("--cutoffs", metavar="340,520", callback=_numbers, help="Label rows by these scores.")
@click.option(
    "--against", type=FILE, help="Rank by the difference in cross-entropy from this model."
)
@click.option("--max-difference", type=float, help="With --against: keep rows up to so many bits.")
@columns.picture_option("--histogram", "Draw the scores in a .png, .svg or .pdf file.")
@click.option("--with-text", is_flag=True, help="Plain text or records: add the text as a column.")
@click.option("--no-scores", is_flag=True, help="Write the rows that are kept as they came.")
@columns.prefix_option
@adapt_option
@tokenizer_options
@source_options
@threads_option
@click.option("--scheduler", metavar="ADDRESS", help="Score on a Dask cluster, into the folder -o.")
def command(
    model: Path,
    texts: tuple[Path, ...],
    output: Path,
    against: Path | None,
    histogram: Path | None,
    tokenizer: Path | None,
    normalize: str | None,
    scheduler: str | None,
    no_scores: bool,
    skip_malformed: bool,
    **options: Any,
) -> None:
    """Score each row of TEXT: a line, a table's row, a FASTA or FASTQ record, or a tune.

    A row gets log_prob (natural), symbols, oov and perplexity. With --group, each sequence does.
    """
    if scheduler is not None:
        from anygram.integrations import dask

    def opened(name: Path) -> Model:
        found = load(name) if scheduler is None else dask.fetch_model(name)
        if tokenizer or normalize:
            return found.with_tokenizer(tokenizer, normalize=normalize)
        return found

    options |= {"scores": not no_scores, "on_malformed": _say if skip_malformed else None}
    options["against"] = against and opened(against)
    if scheduler is None:
        progress = False if str(output) == "-" else None
        summary = score_file(opened(model), texts, output, progress=progress, **options)
    else:
        summary = dask.score_files(opened(model), texts, output, scheduler, **options)
    selects = any(options[name] is not None for name in option_names(SelectionOptions))
    for line in str(summary).splitlines() if selects or summary.malformed else ():
        _say(line)
    if histogram is not None:
        save_figure(summary.plot(), histogram)


def _say(message: str) -> None:
    say(f"anygram: {message}")
