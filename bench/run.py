"""Measures anygram beside its peers, and prints Markdown tables as it goes.

CORPUS is a folder with train.txt and test.txt, and perhaps valid.txt: a sentence a line. KenLM and
the other peers are installed if they are missing. Keep the machine otherwise idle.
"""

import argparse
import importlib
import sys
import tempfile
import time
import traceback
from pathlib import Path

import kenlm_tools
from workbench import Bench

# Each section is a module, and a function there that takes the Bench.
TIMED = {
    "training": "against_peers.training",
    "querying": "against_peers.querying",
    "generation": "generation.main",
    "entropy": "contexts.entropy",
    "reading": "reading.main",
    "converting": "alone.converting",
    "sweeps": "alone.sweeps",
    "symbols": "alone.other_symbols",
    "em": "aggregate_peers.iteration",
    "binaries": "binaries.lists",
    "ccnet": "binaries.filtering",
    "tables": "tables.main",
    "decoding": "speech.timing",
    "cluster": "cluster.main",
    "accurate": "against_peers.accurate",
}
UNTIMED = {
    "sizes": "against_peers.sizes",
    "perplexity": "against_peers.perplexity",
    "export": "against_peers.export",
    "memory": "alone.memory",
}
FURTHER = {
    "matrix": "matrix.gaps",
    "growth": "matrix.growth",
    "commands": "matrix.commands",
    "filtering": "against_peers.filtering",
    "markovify": "against_peers.generating",
    "capped": "against_peers.capped",
    "startup": "alone.startup",
    "solvers": "aggregate_peers.main",
    "recurrent": "recurrent.main",
    "pruning": "pruning.main",
    "word-errors": "speech.word_errors",
    **{name: f"contexts.{name}" for name in ("lengths", "nodes", "phrases")},
    **{name: f"copies.{name}" for name in ("cost", "copies", "repeats", "reads")},
}
SECTIONS = TIMED | UNTIMED | FURTHER
GROUPS = {"timed": TIMED, "untimed": UNTIMED, "further": FURTHER}


def parse() -> argparse.Namespace:
    groups = "\n".join(f"{name}: {' '.join(group)}" for name, group in GROUPS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=groups, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("sections", nargs="*", help="or groups; by default timed and untimed")
    parser.add_argument("--work", type=Path, help="keep our models here, to reuse them")
    parser.add_argument("--peers", type=Path, help="keep KenLM's files here, to reuse them")
    parser.add_argument("--small", type=Path, help="a corpus for the rows on the Penn Treebank")
    parser.add_argument("--genome", type=Path, help="a FASTA file")
    parser.add_argument("--logits", type=Path, help="the folder that make_speech.py wrote")
    given = parser.parse_intermixed_args()
    names = given.sections or ["timed", "untimed"]
    given.sections = [section for name in names for section in GROUPS.get(name, [name])]
    for name in set(given.sections) - set(SECTIONS):
        parser.error(f"there is no section {name}")
    return given


def main() -> None:
    given, failed = parse(), []
    kenlm_tools.install()
    with tempfile.TemporaryDirectory() as scratch:
        work = given.work or Path(scratch)
        peers = given.peers or work
        for folder in work, peers:
            folder.mkdir(parents=True, exist_ok=True)
        bench = Bench(given.corpus.resolve(), work, peers, given.small, given.genome, given.logits)
        for name in given.sections:
            began, (module, function) = time.perf_counter(), SECTIONS[name].split(".")
            try:
                getattr(importlib.import_module(module), function)(bench)
            except Exception:  # such as a missing peer, which should not cost the other sections
                traceback.print_exc()
                failed.append(name)
            print(f"\n({name} took {time.perf_counter() - began:.0f} s)", flush=True)
    if failed:
        sys.exit(f"failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
