"""`anygram report`: a whole study as one web page."""

import click


@click.group("report")
def command() -> None:
    """Run a study and write it as one self-contained HTML page."""
