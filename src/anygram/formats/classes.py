"""Word classes as mkcls writes them: a word, a tab and a number on each line, in word order."""

import os
from collections.abc import Iterator, Mapping

from anygram.formats.output import open_output


def class_lines(classes: Mapping[str, int]) -> Iterator[str]:
    """The file's lines. White space in a symbol is spelled as its code point, such as <U+0020>."""
    for word in sorted(classes):
        spelled = word
        if word.split() != [word]:
            spelled = "".join(f"<U+{ord(char):04X}>" if char.isspace() else char for char in word)
        yield f"{spelled}\t{classes[word]}\n"


def write_classes(classes: Mapping[str, int], path: str | os.PathLike[str]) -> None:
    """Writes what `Aggregate.hard_classes` returns, compressed if the name says so."""
    with open_output(path) as file:
        file.write("".join(class_lines(classes)).encode())
