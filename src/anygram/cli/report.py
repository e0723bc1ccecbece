"""`anygram report`: a whole study as one web page."""

import click

from anygram.cli import report_aggregate, report_orders


@click.group("report")
def command() -> None:
    """Run a study and write it as one self-contained HTML page."""


command.add_command(report_aggregate.command)
command.add_command(report_orders.command)
