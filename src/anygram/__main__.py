"""Lets `python -m anygram` stand for the `anygram` command."""

from anygram.cli import main

main()
