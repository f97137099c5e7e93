"""`--lesions`: a CSV with a row for each lesion."""

from collections.abc import Iterator

from leafcheck.result import Result
from leafcheck.scoring.lesions import lesions_of

COLUMNS = ("source", "leaf", "lesion", "x", "y", "area", "area_cm2", "kind")


def rows_of(result: Result) -> Iterator[tuple[object, ...]]:
    for leaf_number, leaf in enumerate(result.leaves, 1):
        lesions = lesions_of(leaf.maps, result.scale) if leaf.maps and leaf.lesions else ()
        for number, lesion in enumerate(lesions, 1):
            place = round(lesion.x, 1), round(lesion.y, 1)
            areas = lesion.area, lesion.area_cm2 and round(lesion.area_cm2, 6)
            yield result.source, leaf_number, number, *place, *areas, lesion.kind.value
