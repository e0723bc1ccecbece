from pathlib import Path

import numpy as np
import pytest

from anygram.cli import main


@pytest.fixture(scope="session")
def data():
    """The folder of real corpora, which may not be redistributed and so may be absent."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real corpora are absent")
    return folder


@pytest.fixture(scope="session")
def english():
    """Lines of real English from Python's own help: (train, test), split in blocks."""
    from pydoc_data.topics import topics

    text = "\n".join(topics[name] for name in sorted(topics))
    lines = list(dict.fromkeys(" ".join(line.lower().split()) for line in text.split("\n")))
    lines = [line for line in lines if line]
    held = np.arange(len(lines)) // 50 % 8 == 7
    return [lines[i] for i in np.flatnonzero(~held)], [lines[i] for i in np.flatnonzero(held)]


@pytest.fixture
def run(capsys):
    """Runs the command line in this process, and returns (status, stdout, stderr)."""

    def run(*arguments):
        try:
            main([str(argument) for argument in arguments])
            status = 0
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run
