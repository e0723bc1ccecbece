"""The files and models that the sections share. Each is made once, when it is first asked for."""

import re
import subprocess
from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path

from measure import Run, anygram, process

import anygram as ag

SCORED_WORDS = 2_000_000
MODELS = {
    "kn": "--model kn --order 5",
    "hpylm": "--model hpylm --order 5",
    "vpylm": "--model vpylm",
    "aggregate": "--model aggregate",
    "recurrent": "--model recurrent",
    "default": "",
    "25M": "--max-size 25M",
    "accurate": "--preset accurate",
}
LAYOUTS = {"probing": "probing", "trie": "trie", "q8": "-q 8 -b 8 -a 255 trie"}


@dataclass
class Bench:
    source: Path  # a folder with train.txt and test.txt, and perhaps valid.txt
    work: Path
    peers: Path  # where KenLM's files are kept
    small: Path | None = None  # a corpus of about a million words, such as the Penn Treebank
    genome: Path | None = None
    logits: Path | None = None
    runs: dict[str, Run] = field(default_factory=dict)

    @cached_property
    def folder(self) -> Path:
        """The corpus as both tools can read it: KenLM reserves <unk>, and counts blank lines."""
        folder = self.work / self.source.name
        folder.mkdir(parents=True, exist_ok=True)
        for name in "train.txt", "valid.txt", "test.txt":
            if (self.source / name).exists():
                text = (self.source / name).read_text("utf-8").replace("<unk>", "UNKWORD")
                lines = filter(str.strip, text.split("\n"))
                (folder / name).write_text("".join(line + "\n" for line in lines), "utf-8")
        return folder

    @property
    def train(self) -> Path:
        return self.folder / "train.txt"

    @property
    def test(self) -> Path:
        return self.folder / "test.txt"

    @cached_property
    def lesser(self) -> "Bench":
        """The small corpus, or failing that this one."""
        return self if self.small is None else Bench(self.small, self.work, self.peers)

    @cached_property
    def corpus(self) -> ag.Corpus:
        return ag.read(self.train)

    @cached_property
    def test_lines(self) -> list[str]:
        return [line.strip() for line in self.test.read_text("utf-8").splitlines()]

    @cached_property
    def unseen(self) -> list[str]:
        """The held-out lines, over and over."""
        files = [self.folder / "valid.txt", self.test]
        lines = [line for f in files if f.exists() for line in f.read_text("utf-8").splitlines()]
        words = sum(len(line.split()) for line in lines)
        return list(islice(cycle(lines), len(lines) * SCORED_WORDS // words))

    def fit(self, name: str, *options: object, to: str) -> Run:
        return anygram("train", self.train, "-o", self.folder / to, *MODELS[name].split(), *options)

    def training(self, name: str) -> Run:
        """The cost of making a model in this run, whatever an earlier one left."""
        if name not in self.runs and name == "imported":
            self.runs[name] = anygram("export", self.arpa(), self.folder / f"{name}.anygram")
        elif name not in self.runs:
            self.runs[name] = self.fit(name, to=f"{name}.anygram")
        return self.runs[name]

    def path(self, name: str) -> Path:
        if not (path := self.folder / f"{name}.anygram").exists():
            self.training(name)
        return path

    def model(self, name: str) -> ag.Model:
        return ag.load(self.path(name))

    def lmplz(
        self, arpa: Path, order: int = 5, memory: str = "4G", text: Path | None = None
    ) -> Run:
        options = "-o", order, "-S", memory, "-T", self.work, "--discount_fallback"
        return process("lmplz", *options, stdin=text or self.train, stdout=arpa)

    def timed_kenlm(self, memory: str = "4G") -> tuple[Run, Run]:
        """lmplz and build_binary. Their files are kept only if there were none."""
        made = [self.peers / f"new.{end}" for end in ("arpa", "probing.bin")]
        runs = self.lmplz(made[0], memory=memory), process("build_binary", *made)
        for path in made:
            kept = self.peer_file(path.name.removeprefix("new."))
            path.unlink() if kept.exists() else path.rename(kept)
        return runs

    def peer_file(self, end: str) -> Path:
        return self.peers / f"{self.source.name}.{end}"

    def arpa(self) -> Path:
        if not (path := self.peer_file("arpa")).exists():
            self.timed_kenlm()
        return path

    def binary(self, layout: str = "probing") -> Path:
        if not (path := self.peer_file(f"{layout}.bin")).exists():
            process("build_binary", "-S", "1G", *LAYOUTS[layout].split(), self.arpa(), path)
        return path

    def queried(self, path: Path) -> float:
        """The test perplexity by KenLM's query, without unknown words."""
        with open(self.test, "rb") as text:
            done = subprocess.run(
                ["query", "-v", "summary", path], stdin=text, capture_output=True, check=True
            )
        return float(re.findall(rb"excluding OOVs:\s*(\S+)", done.stdout)[0])
