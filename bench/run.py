"""Times anygram beside its peers, and prints Markdown tables.

    python bench/run.py CORPUS [SECTION...]

CORPUS is a folder with train.txt and test.txt, and perhaps valid.txt: a sentence a line. KenLM and
the other peers are installed if they are missing. Keep the machine otherwise idle.
"""

import argparse
import tempfile
from pathlib import Path

import against_peers
import alone
import kenlm_tools


def aggregate(bench: against_peers.Bench) -> None:
    import aggregate_peers

    print("\n## The aggregate model's EM\n")
    aggregate_peers.main(str(bench.train))


SECTIONS = {
    "training": against_peers.training,
    "quality": against_peers.quality,
    "querying": against_peers.querying,
    "filtering": against_peers.filtering,
    "generating": against_peers.generating,
    "rates": alone.rates,
    "aggregate": aggregate,
    "growth": alone.growth,
    "capped": against_peers.capped,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; all but the last")
    parser.add_argument("--work", type=Path, help="keep the models here, to reuse them")
    parser.add_argument("--jsonl-bytes", type=float, default=1e9)
    arguments = parser.parse_args()
    for name in set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {name}")
    kenlm_tools.install()
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.work or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        bench = against_peers.Bench(arguments.corpus, work, arguments.jsonl_bytes)
        for name in arguments.sections or list(SECTIONS)[:-1]:
            SECTIONS[name](bench)


if __name__ == "__main__":
    main()
