"""anygram generate"""

import json
from pathlib import Path
from typing import Any

import click

from anygram.cli.common import FILE, OUTPUT, given, open_model, threads_option
from anygram.cli.reading import source_options, tokenizer_options
from anygram.corpus.options import source_part
from anygram.errors import OptionError
from anygram.formats.files import extension
from anygram.formats.output import open_output, printable


@click.command("generate")
@click.argument("model", type=FILE)
@click.argument("prompt", default="")
@click.option("-n", "--count", type=int, default=1, show_default=True, help="Sequences to draw.")
@click.option("--seed", type=int, help="[default: new text each time]")
@click.option("--temperature", type=float, help="Below 1 is safer, 0 the likeliest.  [default: 1]")
@click.option("--top-k", type=int, help="Draw from only the likeliest so many symbols.")
@click.option("--top-p", type=float, help="Draw from the likeliest that hold this probability.")
@click.option("--min-length", type=int, help="Symbols to draw before a sequence may end.")
@click.option("--max-length", type=int, help="[default: 1000]")
@click.option("--whole", is_flag=True, help="Draw again rather than cut a sequence off.")
@click.option("--max-copy", type=int, help="The longest run to copy from the training text.")
@click.option("--corpus", multiple=True, type=FILE, help="The training text, for --max-copy.")
@click.option("--tokens", is_flag=True, help="Print each sequence as a JSON array.")
@click.option("--unknown", is_flag=True, help="Allow <unk>.")
@click.option("--orders", is_flag=True, help="Show each symbol's context length beneath it.")
@click.option("-o", "--output", type=OUTPUT, help="A file for the text, or *.mid for a tune.")
@tokenizer_options
@source_options
@threads_option
def command(
    model: Path, prompt: str, corpus: tuple[Path, ...], output: Path | None, **options: Any
) -> None:
    """Draw random sequences from MODEL, a line each, continuing PROMPT."""
    as_midi = output is not None and extension(output) in (".mid", ".midi")
    if as_midi and (options["count"] != 1 or options["orders"]):
        raise OptionError("a MIDI file holds one tune; leave out -n and --orders")
    loaded, source = open_model(model, options), source_part(options)
    sampling = {name: value for name, value in given(options).items() if name not in source}
    if corpus:
        sampling["corpus"] = loaded.tokenizer.corpus(list(corpus), **source)
    results = loaded.generate(prompt, **sampling)
    if options["orders"]:
        results = [sample.digits() for sample in results]
    elif options["tokens"] and not as_midi:
        results = [json.dumps(tokens, ensure_ascii=False) for tokens in results]
    if output is None:
        for result in results:
            print(result if options["orders"] else printable(result))
    elif as_midi:
        from anygram.corpus.midi import save_midi

        save_midi(results[0], output)
    else:
        with open_output(output) as file:
            file.writelines(f"{result}\n".encode() for result in results)
