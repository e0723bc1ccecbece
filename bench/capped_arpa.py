"""Measures training into ARPA with and without a memory cap, which must hold and change nothing.

python bench/capped_arpa.py CORPUS
"""

import filecmp
import sys
import tempfile
from pathlib import Path

from measure import anygram, heading, row


def main(corpus: Path, work: Path) -> None:
    heading("Kneser-Ney 5 into ARPA", "cap", "time", "peak memory", "the same file")
    for cap in "64G", "400M":
        path = work / f"{cap}.arpa"
        run = anygram("train", corpus / "train.txt", "--model", "kn", "-o", path, "--memory", cap)
        same = filecmp.cmp(path, work / "64G.arpa", shallow=False)
        row(cap, f"{run.seconds:.1f} s", f"{run.megabytes:.0f} MB", same)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        main(Path(sys.argv[1]), Path(work))
