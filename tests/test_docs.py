"""Runs the manual: each page's Python blocks and `anygram` commands, in order, in a scratch folder.

A block fenced with title="not run" is left out, though its commands and flags must still exist.
Every link must lead to a file, and to a heading if it names one.
"""

import re
import shlex
from pathlib import Path

import click
import pytest

import anygram as ag
from anygram.cli import cli
from anygram.errors import MissingExtraError

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOTES = [ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]
FENCE = re.compile(r"^```(\w*)(.*)\n((?s:.*?))^```$", re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)")
SHELLS = {"", "sh", "bash", "console"}
OPERATORS = {"|", "||", "&&", "&", ";", "<", ">", ">>", ">&"}
FILE = re.compile(r"[\w/*~.-]*[\w*]\.[a-z]\w*|[\w./~-]+/")
OPTIONAL = {
    *("dask", "distributed", "dnaio", "kenlm", "matplotlib", "pandas", "pyarrow"),
    *("pyctcdecode", "safetensors", "sentencepiece", "sklearn", "symusic", "tokenizers"),
}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    """Yields (language, whether to run it, code), the code padded to keep the page's numbering."""
    text = page.read_text(encoding="utf-8")
    for fence in FENCE.finditer(text):
        language, title, code = fence.groups()
        yield language, "not run" not in title, "\n" * text.count("\n", 0, fence.start(3)) + code


def command_lines(code):
    """Yields the words of each line of shell that mentions the program."""
    for line in code.replace("\\\n", " ").splitlines():
        if re.search(r"(^|[|&$] )anygram ", line):
            lexer = shlex.shlex(line.removeprefix("$ "), posix=True, punctuation_chars=True)
            lexer.whitespace_split = True
            yield [word.strip("[]") for word in lexer]  # a synopsis brackets optional flags


def invocations(words):
    """Yields the arguments of each call of the program in a line."""
    for start in (i + 1 for i, word in enumerate(words) if word == "anygram"):
        end = next((i for i in range(start, len(words)) if words[i] in OPERATORS), len(words))
        yield words[start:end]


def check_usage(arguments):
    """Raises click's error for a command or a flag that does not exist."""
    command = cli
    while isinstance(command, click.Group) and arguments and not arguments[0].startswith("-"):
        _, command, arguments = command.resolve_command(click.Context(command), arguments)
    command.make_parser(click.Context(command)).parse_args(list(arguments))


def provide(name):
    """Whether an input exists, after making a stand-in for any text or model."""
    if not Path(name).exists() and re.fullmatch(r"[\w.-]+", name):
        if name.endswith(".txt"):
            Path(name).write_bytes(b"".join(Path("valid.txt").read_bytes().splitlines(True)[:100]))
        elif name.endswith((".anygram", ".arpa", ".arpa.gz")):
            ag.KneserNey.train("train.txt", order=3).save(name)
    return Path(name).exists()


def run_line(words, run):
    """Runs a line that is one call of the program, if its inputs can be had."""
    redirected = words[-2] == ">"
    program, *arguments = words[:-2] if redirected else words
    if program != "anygram" or OPERATORS & set(arguments) or any("://" in w for w in arguments):
        return
    names = [
        word.rpartition("=")[2]
        for before, word in zip(words, arguments, strict=False)
        if before not in ("-o", "--output")
    ]
    if not all(provide(name) for name in names if FILE.fullmatch(name)):
        return
    status, output, error = run(*arguments)
    if 'pip install "anygram[' in error:
        pytest.skip(error.strip())
    assert status == 0, f"{shlex.join(words)}\n{error}"
    if redirected:
        Path(words[-1]).write_text(output, encoding="utf-8")


@each_page
def test_examples_run(page, english, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    train, held = english
    for name, lines in ("train", train), ("valid", held[::2]), ("test", held[1::2]):
        Path(f"{name}.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    namespace = {"__name__": "__main__"}
    try:
        for language, runs, code in blocks(page):
            if runs and language == "python":
                exec(compile(code, page, "exec"), namespace)
            elif runs and language in SHELLS:
                for words in command_lines(code):
                    run_line(words, run)
    except MissingExtraError as error:
        pytest.skip(str(error))
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] not in OPTIONAL:
            raise
        pytest.skip(str(error))


@each_page
def test_commands_and_flags_exist(page):
    for language, _, code in blocks(page):
        for words in command_lines(code) if language in SHELLS else ():
            for arguments in invocations(words):
                check_usage(arguments)


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, *NOTES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in LINK.findall(prose(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_links_to_every_page():
    linked = {ROOT / name for name, _ in LINK.findall(prose(PAGES[0]))}
    assert set(PAGES[1:]) <= linked


@pytest.mark.parametrize("line", ["anygram trian a.txt", "cat a | anygram classify folds --nope"])
def test_a_wrong_command_or_flag_is_noticed(line):
    [words] = command_lines(line)
    [arguments] = invocations(words)
    with pytest.raises(click.UsageError):
        check_usage(arguments)
