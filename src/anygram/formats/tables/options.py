"""Which files and objects are tables, and the options that say how to read one."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from anygram.errors import InputError
from anygram.formats.files import FileName, extension
from anygram.formats.notices import warn

TABLE_FORMATS = ("csv", "tsv", "jsonl", "parquet", "xlsx")
EXTENSIONS = (
    dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl")
    | dict.fromkeys([".parquet", ".pq", ".parq"], "parquet")
    | dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "xlsx")
    | {".csv": "csv", ".tsv": "tsv", ".tab": "tsv"}
)
LISTED = 20  # columns named in a message


@dataclasses.dataclass(frozen=True)
class TableOptions:
    """How to read a table. `group` and `sort` may name several columns, with commas between."""

    field: str | None = None
    group: str | None = None
    sort: str | None = None
    weight: str | None = None
    format: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    on_malformed: Callable[[str], object] | None = None  # is told of each row left out
    reserved: Sequence[str] = ()  # members that JSON Lines will gain, to look for while reading

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "TableOptions":
        """Those of any options that concern tables. `skip_malformed` warns of each row skipped."""
        known = {field.name: options.get(field.name) for field in dataclasses.fields(cls)}
        if options.get("skip_malformed") and known["on_malformed"] is None:
            known["on_malformed"] = warn
        return cls(**{name: value for name, value in known.items() if value is not None})

    @property
    def names_columns(self) -> bool:
        return any((self.field, self.group, self.sort, self.weight))

    def report(self, faults: Sequence[str]) -> None:
        """Stops at the first malformed row, unless they are to be skipped."""
        for fault in faults:
            if self.on_malformed is None:
                raise InputError(f"{fault}; mend it, or go on with --skip-malformed")
            self.on_malformed(fault)


def is_table(source: object) -> bool:
    """Whether this is a pandas or Polars frame, or an Arrow table, batch or reader."""
    return hasattr(source, "read_next_batch") or (
        hasattr(source, "columns") and not isinstance(source, os.PathLike)
    )


def table_format(path: FileName, options: TableOptions) -> str | None:
    """One of TABLE_FORMATS; "auto" if only the content can say which; None if this is no table."""
    if options.format is not None:
        return options.format if options.format in TABLE_FORMATS else None
    return EXTENSIONS.get(extension(path), "auto" if options.names_columns else None)


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(f"{name!r:.60}" for name in names[:LISTED])
    return shown + ", ..." * (len(names) > LISTED) or "none"


def missing_column(name: str, names: Sequence[str], option: str = "field") -> str:
    return f"there is no column {name!r} (--{option} chooses among {listed(names)})"


def taken_name(source: str, name: str) -> InputError:
    return InputError(
        f"{source} has a column {name!r} of its own; name the new ones apart, as in --prefix lm_"
    )
