"""Results for other programs: CSV rows and GeoJSON, from the objects that `--json` prints."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO, TypeVar

from leafcheck.errors import LeafcheckError
from leafcheck.text import inert, printable

Record = Mapping[str, Any]
Item = TypeVar("Item")

_FRAME = ("source", "verdict", "score", "severity", "reason", "bands")
_LEAF = ("verdict", "score", "severity", "lesions", "ndvi", "ndre", "s_x", "s_z")
_BOX = ("left", "top", "right", "bottom")
# After the columns of the first release. An entry that it logged has none of them.
_MORE_FRAME = ("skipped", "borderline", "pixels_per_cm")
_MORE_LEAF = (
    *("borderline", "area", "area_cm2", "lesion_area_cm2", "hole_area", "hole_area_cm2"),
    *("lesion_area", "length", "width", "perimeter", "length_cm", "width_cm", "perimeter_cm"),
)
_PLACE = ("latitude", "longitude", "altitude")


class CsvTable:
    """A row for each leaf, or one for a frame without leaves. The frame's own fields repeat."""

    def __init__(self, out: TextIO, leading: Sequence[str] = ()) -> None:
        self._frame_fields = (*leading, *_FRAME)
        self._writer = csv.writer(out, lineterminator="\n")
        leaf, more = (
            [f"leaf_{name}" if name in (*_FRAME, *_MORE_FRAME) else name for name in names]
            for names in (_LEAF, _MORE_LEAF)
        )
        context = ("model", "profile", "captured", *_PLACE, *_MORE_FRAME)
        self._writer.writerow([*self._frame_fields, "leaf", *leaf, *_BOX, *context, *more])

    def write(self, record: Record) -> None:
        frame = [_cell(record[name]) for name in self._frame_fields]
        context = [_cell(record[name]) for name in ("model", "profile", "captured")]
        context += [(record["gps"] or {}).get(name) for name in _PLACE]
        context += [_cell(record.get(name)) for name in _MORE_FRAME]
        leaves: list[Record] = record["leaves"] or [{}]
        for number, leaf in enumerate(leaves, 1):
            own, more = ([_cell(leaf.get(name)) for name in names] for names in (_LEAF, _MORE_LEAF))
            box = leaf.get("box", [None] * len(_BOX))
            self._writer.writerow([*frame, number if leaf else None, *own, *box, *context, *more])


def _cell(value: Any) -> Any:
    if isinstance(value, bool):  # as both pandas and R read it
        return str(value).upper()
    value = " ".join(value) if isinstance(value, list) else value
    return inert(printable(value)) if isinstance(value, str) else value


def geojson(records: Iterable[Record]) -> str:
    """A point for each record that has a position."""
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [gps["longitude"], gps["latitude"]]},
            "properties": {
                name: value
                for name, value in record.items()
                if name not in ("gps", "leaves", "bands")
            }
            | {"altitude": gps["altitude"]},
        }
        for record in records
        if (gps := record["gps"])
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(map(_cell, row) for row in rows)


def check_replaceable(path: Path, columns: Sequence[str], option: str) -> None:
    """The table that `option` writes may take the place of an earlier one, and of nothing else."""
    if path.is_dir():
        raise LeafcheckError(f"{option} names a file, and {path} is a folder")
    header = ",".join(columns).encode()
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(header)) not in (b"", header):
                raise LeafcheckError(
                    f"{path} is not a table from {option}, and was left alone; choose another name"
                )


def tabulated(
    results: Iterable[Item],
    path: Path,
    columns: Sequence[str],
    rows_of: Callable[[Item], Iterable[Iterable[object]]],
) -> Iterator[Item]:
    """Pass `results` on, writing each one's rows."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(columns)
        for result in results:
            table.writerows(map(_cell, row) for row in rows_of(result))
            yield result
