"""`leafcheck demo`."""

from pathlib import Path
from typing import Annotated

import typer

from leafcheck.cli import common


def demo(
    save: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep the rendered leaves as four-band TIFFs."),
    ] = None,
) -> None:
    """Judge a few rendered leaves. Needs no set-up."""
    from dataclasses import replace

    from leafcheck.api import Scanner
    from leafcheck.display.frame_view import FrameView
    from leafcheck.synthetic import painter
    from leafcheck.synthetic.leaves import render_leaf

    console = common.make_console()
    scanner = Scanner(profile="none", bands="R,G,B,NIR")
    for name, seed, symptom in (
        ("healthy", 1, None),
        ("mildew", 10, painter.powder),
        ("leaf_spot", 3, painter.spots),
    ):
        pixels = render_leaf(seed, symptom).pixels
        console.print(
            FrameView(
                replace(scanner.scan(pixels), source=f"rendered leaf: {name.replace('_', ' ')}"),
                spare_lines=4,
            )
        )
        console.print()
        if save:
            import tifffile

            save.mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(
                save / f"rendered_{name}.tif",
                pixels,
                photometric="rgb",
                extrasamples=["unspecified"],
            )
    common.say(
        console, "These leaves are rendered, not photographed. Next: leafcheck scan YOUR_PHOTO.jpg"
    )
