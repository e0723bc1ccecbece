"""The command line that the examples share."""

import argparse
from pathlib import Path


def arguments(description: str | None) -> tuple[Path, Path]:
    """The user's file, and where the picture goes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("file", type=Path)
    parser.add_argument("picture", type=Path, help="where to draw, such as picture.png")
    given = parser.parse_args()
    return given.file, given.picture
