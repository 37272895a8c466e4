"""Tables as CSV that spreadsheets open safely."""

import csv
import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from numpy.typing import NDArray

from cytoteach.errors import CytoteachError
from cytoteach.stored import replacing

# Where the list separator is a semicolon, a spreadsheet starts a new cell at each of them.
_FORMULA_START = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@])""")
_ROWS_AT_ONCE = 10_000


def write_table(path: Path, place: Mapping[str, object], columns: Mapping[str, NDArray[Any]]) -> Path:
    """Write `columns`, with the values of `place` in front of every row. Returns where the table went."""

    def write(file: TextIO) -> None:
        writer = csv.writer(file)
        writer.writerow(map(_cell, [*place, *columns]))
        front = [itertools.repeat(_cell(value)) for value in place.values()]
        for first in range(0, len(columns["label"]), _ROWS_AT_ONCE):
            cells = (_cells(values[first : first + _ROWS_AT_ONCE]) for values in columns.values())
            writer.writerows(zip(*front, *cells, strict=False))

    return _despite_locks(path, write)


def join_tables(path: Path, tables: Sequence[Path]) -> Path:
    """Write the rows of all `tables` under the union of their columns. Returns where the table went."""

    def opened(table: Path) -> TextIO:
        try:
            return table.open(encoding="utf-8-sig", errors="replace", newline="")
        except OSError as error:
            raise CytoteachError(f"{table} cannot be read: {error.strerror}.") from error

    headers = []
    for table in tables:
        with opened(table) as file:
            headers.append(next(csv.reader(file), []))
    names = list(dict.fromkeys(itertools.chain(["file", "scene"], *headers))) if tables else ["file", "label"]

    def write(file: TextIO) -> None:
        writer = csv.DictWriter(file, names)
        writer.writeheader()
        for table, header in zip(tables, headers, strict=True):
            with opened(table) as source:
                if header == names:
                    source.readline()
                    file.writelines(source)
                else:
                    writer.writerows(csv.DictReader(source))

    return _despite_locks(path, write)


def _despite_locks(path: Path, write: Callable[[TextIO], None]) -> Path:
    """On Windows a table that is open in a spreadsheet cannot be replaced. The new one goes beside it."""
    *first_choices, last = [path, *(path.with_suffix(f".new{n or ''}.csv") for n in range(10))]

    def written(choice: Path) -> Path:
        with (
            replacing(choice) as draft,
            draft.open("w", encoding="utf-8", errors="replace", newline="") as file,
        ):
            write(file)
        return choice

    for choice in first_choices:
        try:
            return written(choice)
        except CytoteachError as error:
            if not (isinstance(error.__cause__, PermissionError | IsADirectoryError) and choice.exists()):
                raise
    return written(last)


def _cells(values: NDArray[Any]) -> Iterable[object]:
    if values.dtype.kind == "f":
        return [f"{value:.8g}" if value == value else "" for value in values.tolist()]
    return map(_cell, values.tolist())


def _cell(value: object) -> object:
    return _FORMULA_START.sub(r"\1'", value) if isinstance(value, str) else value
