"""anygram info"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from anygram.cli.common import FILE
from anygram.formats.output import printable
from anygram.models.loading import load

SHOWN = 6  # values of a long list
HOLDS = {
    True: "its vocabulary, its weights, and its training text, word for word",
    False: "its vocabulary, its weights, and any n-grams that it learned; no copy of the text",
}


@click.command("info")
@click.argument("model", type=FILE)
@click.option("--json", "as_json", is_flag=True, help="Print everything as JSON.")
def command(model: Path, as_json: bool) -> None:
    """Describe MODEL: what its file holds, and how it was trained."""
    info = load(model).info()
    if as_json:
        click.echo(json.dumps(info))
        return
    size = {"file": f"{model.stat().st_size:,} bytes"} if model.is_file() else {}
    shown = {"model": info["model"], **size, "holds": HOLDS[info["holds_text"]], **info}
    click.echo("\n".join(map(printable, _lines(shown, ""))))


def _lines(info: dict[str, Any], indent: str) -> Iterator[str]:
    for name, value in info.items():
        if name != "parts":
            yield f"{indent}{name:<14} {_brief(value)}"
    for number, part in enumerate(info.get("parts", ()), 1):
        yield f"{indent}part {number}"
        yield from _lines(part, indent + "  ")


def _brief(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_brief, value[:SHOWN]))}{', ...' * (len(value) > SHOWN)}]"
    return f"{value:.4g}" if isinstance(value, float) else "none" if value is None else str(value)
