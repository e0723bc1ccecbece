"""Checks every command's outputs against its inputs before it runs."""

import os
from collections.abc import Iterator
from functools import wraps
from pathlib import Path
from typing import Any

import click

from anygram.errors import FileError
from anygram.formats.guard import check_output, is_device


class Output(click.Path):
    """The type of a file that a command writes. Every other path counts as an input."""

    def __init__(self, *, model: bool = False) -> None:
        super().__init__(path_type=Path, allow_dash=True, readable=False)
        self.model = model


def guard(command: click.Command) -> click.Command:
    """Makes a command, and those under it, check their files first."""
    for subcommand in getattr(command, "commands", {}).values():
        guard(subcommand)
    run = command.callback
    if run is not None and not hasattr(run, "guarded"):

        @wraps(run)
        def checked(**values: Any) -> Any:
            _check(command, values)
            return run(**values)

        checked.guarded = True  # type: ignore[attr-defined]
        command.callback = checked
    return command


def _check(command: click.Command, values: dict[str, Any]) -> None:
    inputs: list[Path | str | None] = []
    outputs: list[tuple[Path, bool]] = []
    for option in command.params:
        paths = _paths(values.get(option.name or ""))
        if isinstance(option.type, Output) or option.name == "output":
            outputs += ((path, getattr(option.type, "model", False)) for path in paths)
        elif option.name == "unit":  # a name, or a tokeniser's file
            from anygram.corpus.units import UNITS

            inputs.append(None if values["unit"] in UNITS else values["unit"])
        elif option.name not in ("scratch", "checkpoint"):
            inputs += paths
    if values.get("scheduler") is not None:  # its output is a folder, and each file is checked
        return
    for path, model in outputs or [(Path("-"), False)]:
        check_output(path, inputs, model=model)
    targets = [os.path.realpath(path) for path, _ in outputs if not is_device(path)]
    for target in targets:
        if targets.count(target) > 1:
            raise FileError(f"two outputs are named {os.path.basename(target)}; rename one")


def _paths(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _paths(item)
