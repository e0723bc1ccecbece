"""Fuzzes a parser, guided by coverage. Needs atheris.

    python tests/fuzz/guided.py PARSER FOLDER -max_total_time=1200
    python tests/fuzz/guided.py PARSER FILE

PARSER is model, binary, arpa, text, biology, midi, table or workbook. Anything but a result or an
AnygramError is a failure, as is a hang. FOLDER collects the inputs that reach new code, and the
first input of each failure is put beside it, to be replayed as FILE, which leaves what anygram
was given in FILE-files. `sanitised` takes the same arguments, and covers the kernels too.
"""

import hashlib
import os
import sys
import traceback
import warnings
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["anygram"]):
    from parsers import PARSERS

import anygram as ag
from anygram.formats import kenlm, native


def isolate_arrays():
    """Gives each array of a file its own allocation, so that a sanitiser sees a read past it."""
    take, mapped = kenlm._Cursor.take, native._mapped
    kenlm._Cursor.take = lambda *where: take(*where).copy()
    native._mapped = lambda *where: mapped(*where).copy()


def main(name, inputs, *flags):
    parser, inputs, failures = PARSERS[name], Path(inputs), set()
    current = b""
    files = inputs.with_name(f"{inputs.name}-files")
    files.mkdir(parents=True, exist_ok=True)

    def report(error):
        place = f"{type(error)} {traceback.extract_tb(error.__traceback__)[-1:]}"
        if place not in failures:
            failures.add(place)
            path = inputs.with_name(f"{name}-{hashlib.sha1(current).hexdigest()[:8]}")
            path.write_bytes(current)
            print(f"FAILED {path}\n", *traceback.format_exception(error, limit=-4), flush=True)

    def case(data):
        nonlocal current
        current = data
        try:
            with suppress(ag.AnygramError):
                parser(data, files)
        except Exception as error:
            report(error)

    if not inputs.is_file():
        inputs.mkdir(exist_ok=True)
        for sample in parser.samples():
            (inputs / hashlib.sha1(sample).hexdigest()).write_bytes(sample)
    isolate_arrays()
    warnings.simplefilter("ignore")
    os.fsync = lambda descriptor: None  # waiting for the disk would take most of the time
    sys.unraisablehook = lambda event: report(event.exc_value)
    defaults = [
        "-timeout=60",
        "-len_control=0",
        "-print_final_stats=1",
        f"-artifact_prefix={inputs.parent}/{name}-",
    ]
    atheris.Setup([sys.argv[0], *defaults, *flags, str(inputs)], case)
    with atheris.instrument_imports(include=["anygram"]):  # most of it is imported on first use
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
