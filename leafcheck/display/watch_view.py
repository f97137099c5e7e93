"""The live view of `watch`, and the lines that stand for it elsewhere."""

from dataclasses import dataclass
from datetime import datetime

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from leafcheck.choices import Verdict
from leafcheck.display.frame_view import FrameView
from leafcheck.display.palette import VERDICT_COLOURS
from leafcheck.display.report.words import remarks
from leafcheck.display.wording import name_of, row, shortened, tally
from leafcheck.records.log.corrections import Record
from leafcheck.records.log.scans import Scan
from leafcheck.records.log.writing import Entry
from leafcheck.text import printable
from leafcheck.watching.session import Session


def entry_line(entry: Entry) -> Text:
    text = Text().append(f"{datetime.fromtimestamp(entry.time):%H:%M:%S}  ", "dim")
    return _tagged(text.append_text(row(entry.result)), entry.tag)


def collected_line(scan: Scan) -> Text:
    record = scan.to_dict()
    verdict = Verdict(record["verdict"])
    text = Text().append(f"{datetime.fromtimestamp(scan.taken):%Y-%m-%d %H:%M}  ", "dim")
    text.append(f"{name_of(verdict):<9}", f"bold {VERDICT_COLOURS[verdict]}")
    return _tagged(text.append(printable(f"{scan.device}  {_remarked(record)}")), scan.tag)


def _remarked(record: Record) -> str:
    """Remarks go before the source, since a long one is cut off at the screen's edge."""
    return "".join(f"({remark}) " for remark in remarks(record)) + str(record["source"])


def _tagged(text: Text, tag: str | None) -> Text:
    return text.append(f"  [{printable(tag)}]", "dim") if tag else text


@dataclass(frozen=True)
class WatchView:
    session: Session
    draft: str | None  # the tag being typed

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        session = self.session
        listed = min(max((console.height - 18) // 2, 1), session.recent.maxlen or 0)
        top = (
            Text()
            .append("watching ", "dim")
            .append(shortened(printable(session.source), 30), "bold")
        )
        top.append("   tag ", "dim").append(printable(session.tag or "-"))
        top.append(
            f"   {session.frame_rate:.1f} frames/s"
            + (f", {session.backlog:,} waiting" if session.backlog else ""),
            "dim",
        )
        if self.draft is not None:
            keys = Text(f"new tag: {printable(self.draft)}_", "bold").append(
                "  Enter sets it, Esc cancels", "dim"
            )
        elif session.trouble:
            keys = Text(printable(session.trouble), "bold yellow")
        else:
            keys = Text("t  change the tag    q  stop", "dim")
            keys.append(f"    {printable(session.notice or '')}", "yellow")
        below = [
            tally(session.counts),
            *map(entry_line, tuple(session.recent)[::-1][:listed]),
            keys,
        ]
        for text in (top, *below):
            text.no_wrap, text.overflow = True, "crop"
        yield top
        if session.showing:
            yield FrameView(session.showing, spare_lines=listed + 3)
        else:
            yield Text("\nWaiting for the first frame.\n", "dim")
        yield from below
