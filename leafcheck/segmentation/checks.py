"""Decide which of a frame's leaves can be judged, and say why not of the rest."""

from dataclasses import replace

from leafcheck.choices import Verdict
from leafcheck.region import LeafRegion
from leafcheck.segmentation.leaves import TOO_MANY, Segmentation
from leafcheck.segmentation.plausibility import (
    check_assumed_bands,
    check_colour,
    find_colour_flaw,
    is_plant,
)
from leafcheck.segmentation.quality import find_flaw, find_frame_flaw

NOT_A_PLANT = "no living leaf: what looks like one is dark in NIR; check the band names and gains"


def check(found: Segmentation) -> Segmentation:
    """A leaf with a flaw is to be retaken if the photo is of it, and is otherwise skipped."""
    largest = found.largest
    if largest:
        check_colour(largest)
    check_assumed_bands(found.whole, largest)

    def checked(leaf: LeafRegion) -> LeafRegion:
        if leaf.skipped_because:
            return leaf
        if not is_plant(leaf):
            return replace(leaf, skipped_because=NOT_A_PLANT)
        flaw = find_flaw(leaf) or (find_colour_flaw(leaf) if leaf is largest else None)
        if flaw and (found.on_plain_backdrop or leaf is largest):
            return replace(leaf, retake_because=flaw)
        return replace(leaf, skipped_because=flaw) if flaw else leaf

    return replace(found, regions=[checked(one) for one in found.regions])


def why_no_leaves(found: Segmentation) -> tuple[Verdict, str]:
    """The verdict on a frame without subjects, and what to do about it."""
    reasons = {one.skipped_because for one in found.regions}
    if flaw := TOO_MANY if TOO_MANY in reasons else find_frame_flaw(found.whole.frame):
        return Verdict.RETAKE, flaw
    if NOT_A_PLANT in reasons:
        return Verdict.NO_LEAF, NOT_A_PLANT
    return (
        Verdict.NO_LEAF,
        "no clear leaf found: show a whole one in focus, and if it is small, come closer",
    )
