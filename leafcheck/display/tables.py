"""One look for every table."""

from rich import box
from rich.table import Table


def table(*headings: str, text_columns: int = 1) -> Table:
    """The first `text_columns` are words; the rest are numbers."""
    made = Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim", border_style="dim"
    )
    for at, heading in enumerate(headings):
        made.add_column(heading, justify="left" if at < text_columns else "right", overflow="fold")
    return made
