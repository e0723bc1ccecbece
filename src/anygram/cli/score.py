"""anygram score"""

from pathlib import Path
from typing import Any

import click

from anygram.analysis.collection import score_file
from anygram.cli import columns
from anygram.cli.common import FILE, adapt_option, threads_option
from anygram.cli.reading import source_options
from anygram.formats.output import printable


@click.command("score")
@click.argument("model", type=FILE)
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True, type=FILE)
@columns.output_option
@columns.to_option
@click.option("--max-perplexity", type=float, help="Keep only the rows at or below this.")
@click.option("--min-perplexity", type=float, help="Keep only the rows at or above this.")
@click.option("--with-text", is_flag=True, help="Plain text or records: add the text as a column.")
@click.option("--no-scores", is_flag=True, help="Write the rows that are kept as they came.")
@columns.prefix_option
@adapt_option
@source_options
@threads_option
@click.option("--scheduler", metavar="ADDRESS", help="Score on a Dask cluster, into the folder -o.")
def command(
    model: Path, texts: tuple[Path, ...], no_scores: bool, skip_malformed: bool, **options: Any
) -> None:
    """Score each row of TEXT: a line, a table's row, a FASTA or FASTQ record, or a tune.

    A row gets log_prob (natural), symbols, oov and perplexity. With --group, each sequence does.
    """
    options |= {"scores": not no_scores, "on_malformed": _say if skip_malformed else None}
    output, scheduler = options.pop("output"), options.pop("scheduler")
    if scheduler is None:
        progress = False if str(output) == "-" else None
        summary = score_file(model, texts, output, progress=progress, **options)
    else:
        from anygram.integrations.dask import score_files

        summary = score_files(model, texts, output, scheduler, **options)
    filters = options["min_perplexity"] is not None or options["max_perplexity"] is not None
    if filters or summary.malformed:
        notes = [f"kept {summary.kept:,} of {summary.rows:,} rows"]
        if filters and summary.null:
            notes.append(f"{summary.null:,} had null text")
        if summary.malformed:
            notes.append(f"{summary.malformed:,} malformed")
        _say("; ".join(notes))


def _say(message: str) -> None:
    click.echo(f"anygram: {printable(message)}", err=True)
