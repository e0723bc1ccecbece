import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


def records(letters, length, separator=""):
    """Variants of one random sequence."""
    rng = np.random.default_rng(0)
    common = rng.choice(letters, length)
    for _ in range(8):
        yield separator.join(
            np.where(rng.random(length) < 0.1, rng.choice(letters, length), common)
        )


@pytest.mark.parametrize(
    "name", ["book_by_words", "book_by_characters", "genome", "protein_family", "melodies"]
)
def test_an_example_runs(name, english, tmp_path, monkeypatch, capsys):
    pytest.importorskip("matplotlib")
    text = "\n".join(english[0][:400])
    if name in ("genome", "protein_family"):
        pytest.importorskip("dnaio")
        letters = list("ACGT" if name == "genome" else "ACDEFGHIKLMNPQ")
        text = "".join(f">{i}\n{record}\n" for i, record in enumerate(records(letters, 200)))
    elif name == "melodies":
        text = "\n".join(records(["60", "62", "64", "67"], 20, " "))
    source, picture = tmp_path / "input.txt", tmp_path / "picture.png"
    source.write_text(text, "utf-8")
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr(sys, "argv", [name, str(source), str(picture)])
    runpy.run_path(str(EXAMPLES / f"{name}.py"))
    assert capsys.readouterr().out
    assert picture.read_bytes().startswith(b"\x89PNG")
