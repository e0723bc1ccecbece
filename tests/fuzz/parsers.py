"""For each parser, the inputs to start from and what to do with one."""

import datetime
import gzip
import io
import random
import zipfile
import zlib
from functools import cached_property
from pathlib import Path

import numpy as np
from mutations import CHANGE, changed_model
from uses import LINES, TEXTS, use

import anygram as ag
from anygram.corpus.midi_files import midi_bytes
from anygram.symbols import BREAK

TESTS = Path(__file__).parents[1]
PLAIN = "\n".join([*LINES[:4], "", 'Mr. Fox said: "Go!" 猫 It’s 3.5 km—far.\r']).encode()
FASTA = b">one\nACGTNNACGT\nacgu\n>two words\nGGCA-T\n"
FASTQ = b"@one\nACGT\n+\nIIII\n@two\nGGNA\n+\n@III\n"
TUNE = midi_bytes([60, None, 62, 64], [1, 0.5, 0.5, 2])
JSONL = b'{"a":[1,{"b":null}],"id":7,"n":2,"text":"the \\"cat\\"\\n\\ud83d\\ude00"}\n' * 3
CSV = b'id,n,text\r\n7,2,"the ""cat"",\nsaw"\r\n7,1,the dog\r\n8,3,\r\n'
EVENTS = {"field": "text", "group": "id", "sort": "n"}


def parquet():
    import pyarrow.json
    import pyarrow.parquet

    file, rows = io.BytesIO(), b'{"id":7,"n":2,"text":"the cat"}\n' * 3
    pyarrow.parquet.write_table(pyarrow.json.read_json(io.BytesIO(rows)), file, compression=None)
    return file.getvalue()


class Corpora:
    """An input's first byte chooses among ways to read, each a suffix, a sample and options."""

    def __init__(self, *ways):
        self.ways = ways

    def samples(self):
        return [bytes([number]) + sample for number, (_, sample, _) in enumerate(self.ways)]

    def __call__(self, data, folder):
        suffix, _, options = self.ways[sum(data[:1]) % len(self.ways)]
        path = folder / f"input.{suffix}"
        path.write_bytes(data[1:])
        self.take(path, options)

    def take(self, path, options):
        corpus = ag.read(path, threads=1, **options)
        assert corpus.ids[corpus.ids != BREAK].max(initial=0) < len(corpus.tokenizer.vocabulary)
        corpus.tokenizer.decode(corpus.ids)


class Tables(Corpora):
    model = ag.KneserNey.train(LINES, 2)

    def take(self, path, options):
        if "output" in options:
            output = path.with_name(f"scores.{options['output']}")
            ag.score_file(self.model, path, output, on_malformed=options.get("on_malformed"))
        else:
            super().take(path, options)


class Workbooks(Tables):
    """The input takes the place of one file inside a workbook, which no checksum then guards."""

    def __init__(self, *options):
        parts = "worksheets/sheet1.xml", "sharedStrings.xml", "workbook.xml", "styles.xml"
        self.ways = [(f"xl/{part}", each) for part in parts for each in options]

    @cached_property
    def parts(self):
        import xlsxwriter

        with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "d/m/y"}) as book:
            sheet, day = book.add_worksheet(), datetime.datetime(2020, 1, 2, 3)
            rows = ["id", "n", "text", "day"], [7, 2, "the cat", day], [7, 1.5, True, "=1/0"]
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
            sheet.merge_range("A4:A5", 8)
        with zipfile.ZipFile(file) as book:
            return {name: book.read(name) for name in book.namelist()}

    def samples(self):
        return [bytes([number]) + self.parts[name] for number, (name, _) in enumerate(self.ways)]

    def __call__(self, data, folder):
        changed, options = self.ways[sum(data[:1]) % len(self.ways)]
        with zipfile.ZipFile(path := folder / "input.xlsx", "w") as book:
            for name, content in (self.parts | {changed: data[1:]}).items():
                book.writestr(name, content)
        self.take(path, options)


class Models:
    def __init__(self, pattern):
        self.paths = sorted(TESTS.glob(pattern))

    def samples(self):
        return [path.read_bytes() for path in self.paths]

    def __call__(self, data, folder):
        (folder / "model").write_bytes(data)
        self.take(ag.load(folder / "model", verify=False), folder, zlib.crc32(data))

    def take(self, model, folder, choice):
        use(model, folder, choice)


class Recipes(Models):
    def samples(self):
        changes = [
            random.Random(seed).randbytes(CHANGE.size) for seed in range(8 * len(self.paths))
        ]
        return [bytes([number // 8]) + change for number, change in enumerate(changes)]

    def __call__(self, data, folder):
        super().__call__(changed_model(self.paths, data), folder)


class Arpa(Models):
    def samples(self):
        counts = "\\data\\\nngram 1=4\nngram 2=2\nngram 3=1\n"
        words = "\\1-grams:\n-1\t<unk>\n-99\t<s>\t-.3\n-0.5\t</s>\n-4e-1\tthe\t-0.2\n"
        rest = "\\2-grams:\n-.2\t<s> the\t-.1\n-.4\tthe </s>\n\n\\3-grams:\n-.1\t<s> the </s>\n"
        return [f"{counts}\n{words}\n{rest}\n\\end\\\n".encode(), *super().samples()]


class Binaries(Models):
    def take(self, model, folder, choice):
        assert not np.isnan(model.score(TEXTS, threads=1)).any()
        use(model, folder, choice)


TEXT_OPTIONS = [{"unit": unit} for unit in ("word", "prose", "char", "byte")] + [
    {"lowercase": True, "skip_malformed": True},
    {"verbatim": True},
    {"normalize": "ccnet"},
    {"separator": " saw "},
    {"encoding": "latin-1"},
    {"unit": "char", "letters27": True, "join_lines": True},
]
PARSERS = {
    "model": Recipes("models/*/*.anygram"),
    "binary": Binaries("binaries/*.bin"),
    "arpa": Arpa("binaries/*.arpa"),
    "text": Corpora(
        *(("txt", PLAIN, options) for options in TEXT_OPTIONS),
        ("txt", PLAIN.decode().encode("utf-16"), {}),
        ("txt.gz", gzip.compress(PLAIN, mtime=0), {}),
        ("txt", b"1 2 3\n40 2 1 1\n", {"unit": "id"}),
    ),
    "biology": Corpora(
        ("fa", FASTA, {"unit": "dna", "both_strands": True}),
        ("fq", FASTQ, {"unit": "dna"}),
        ("fq", FASTQ, {"unit": "dna", "skip_malformed": True}),
        ("fa", FASTA + b">three\nMKVLW*\n", {"unit": "protein"}),
    ),
    "midi": Corpora(
        *(("mid", TUNE, options) for options in ({}, {"track": 1}, {"intervals": True})),
        ("mid", TUNE, {"durations": True}),
    ),
    "workbook": Workbooks({"field": "text"}, EVENTS, {"output": "xlsx"}, {"output": "csv"}),
    "table": Tables(
        *(
            (suffix, sample, options)
            for suffix, sample in [
                ("jsonl", JSONL),
                ("csv", CSV),
                ("tsv", b"id\tn\ttext\n7\t2\tthe cat\n7\t1\tthe dog\n"),
                ("parquet", parquet()),
            ]
            for options in [
                {"field": "text", "weight": "n"},
                EVENTS,
                {"output": suffix},
                {"output": "jsonl", "on_malformed": len},
                {"output": "csv"},
            ]
        )
    ),
}
