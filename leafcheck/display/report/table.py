"""The log's entries as CSV: `scan`'s table, between the log's own columns."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator

from leafcheck.display.records import CsvTable
from leafcheck.records.log.history import History
from leafcheck.text import inert

_LEADING = ("time", "tag")
_TRAILING = ("taken", "device", "model_verdict")
_CHUNK = 65_536  # characters


def chunks(history: History) -> Iterator[bytes]:
    """UTF-8. Excel reads that only after a byte-order mark, which plain ASCII does without."""
    if history.has_non_ascii_text():
        yield codecs.BOM_UTF8
    rows, out = io.StringIO(), io.StringIO()
    table, ending = CsvTable(rows, _LEADING), csv.writer(out, lineterminator="\n")

    def finish_rows(cells: Iterable[str]) -> None:
        for line in _taken(rows).split("\n")[:-1]:  # the table's cells hold no line breaks
            out.write(line)
            ending.writerow(["", *cells])

    finish_rows(_TRAILING)
    for scan in history.scans():
        record = scan.to_dict()
        table.write(record)
        finish_rows([inert(record[name] or "") for name in _TRAILING])
        if out.tell() > _CHUNK:
            yield _taken(out).encode()
    yield _taken(out).encode()


def _taken(buffer: io.StringIO) -> str:
    text = buffer.getvalue()
    buffer.seek(0)
    buffer.truncate()
    return text
