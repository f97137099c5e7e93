"""Which of a bench's leaves speak for it now, and the status that they give it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

from leafcheck.records.log.counts import Counts, Evidence
from leafcheck.records.log.history import History
from leafcheck.records.log.selection import Period, Place
from leafcheck.records.log.totals import Day, Totals, joined
from leafcheck.records.statistics.sampling import Estimate, Plan, Status, rates_shown_by

DAYS_READ = 8  # with leaves: a week of them, and the visit before
_ENOUGH = 20  # healthy leaves clear a bench, so fewer cannot take back an `over`
_GLIMPSE = 5  # a day with fewer leaves is no visit to look back on
_WEEK = 7
# Days behind the log's latest for which a status holds: two weekly rounds, and four.
_LIFETIME = {Status.UNDER: 14, Status.OVER: 28, Status.UNSURE: 28}


@dataclass(frozen=True)
class Standing:
    status: Status
    days: Sequence[Day]  # that it rests on, the latest first
    plan: Plan
    earlier: "Standing | None" = None  # an `over` that these leaves have not yet taken back
    lapsed: Status | None = None  # what it was, before it grew too old

    @cached_property
    def _sums(self) -> Day:
        return joined(self.days)

    @property
    def counts(self) -> Counts:
        return self._sums.counts

    @property
    def evidence(self) -> Evidence:
        return self._sums.evidence

    @property
    def last_day(self) -> int:
        return self.days[0].day

    @property
    def carried(self) -> bool:
        """Whether it is `over` by the earlier visit, since this one has too few leaves yet."""
        return self.status == Status.OVER and self.earlier is not None

    @property
    def basis(self) -> "Standing":
        """The visit whose leaves gave the status."""
        return self.earlier if self.earlier and self.carried else self

    @cached_property
    def estimate(self) -> Estimate:
        """Never less than what was seen by eye."""
        basis = self.basis
        share, low, high = basis.plan.estimate(basis.evidence, self.status)
        share = max(share, basis.counts.confirmed_leaves / basis.counts.leaves)
        return Estimate(share, min(low, share), max(high, share))


class Scouting:
    """The standings of a selection's benches. `action` is in percent."""

    def __init__(self, history: History, action: float) -> None:
        self.history, self.totals, self.action = history, Totals(history), action
        self.so_far = Period(0, history.period.until)
        span = self.totals.span(history.all_places, self.so_far)
        # A photo from a clock that runs ahead must not make all others look old.
        self._latest_day = min(span[1] if span else 0, date.today().toordinal())
        self._checked = defaultdict(list)
        for place, day, evidence in self.totals.checked_days():
            self._checked[house_of(place.tag)].append((place.bench, day, evidence))

    def of(
        self, places: Sequence[Place], period: Period | None = None, today: int | None = None
    ) -> Standing | None:
        """Of the bench that these places make up, as of `today` or the log's latest day."""
        bench, days = places[0].bench, self.totals.days(places, DAYS_READ, period)
        if len(days) > 1 and _is_misdated(days[0]) and not _is_misdated(days[1]):
            days = days[1:]
        if not days:
            return None
        today, now = today or self._latest_day, self.visit(bench, days)
        if today - now.last_day > _LIFETIME[now.status]:
            return replace(now, status=Status.UNSURE, lapsed=now.status)
        if now.status != Status.UNSURE:
            return now
        for at in range(1, len(days)):
            earlier = self.visit(bench, days[at:])
            if earlier.status == Status.OVER and today - earlier.last_day <= _LIFETIME[Status.OVER]:
                since = Standing(Status.OVER, days[:at], now.plan, earlier)
                if since.evidence.sampled < _ENOUGH:
                    return since
                return replace(now, earlier=earlier)
            if earlier.status != Status.UNSURE or days[at].evidence.sampled >= _GLIMPSE:
                break
        return now

    def visit(self, bench: Place, days: Sequence[Day]) -> Standing:
        """The latest day, and while that settles nothing, the days before it.

        Yesterday always joins, and the rest of the week while there are few leaves. Those earlier
        leaves cannot clear a bench whose latest ones look bad.
        """
        last = days[0].day
        nearby = [
            evidence
            for other, day, evidence in self._checked[house_of(bench.tag)]
            if 0 <= last - day <= _LIFETIME[Status.OVER] and (other != bench or last - day >= _WEEK)
        ]
        plan = Plan(self.action / 100, rates_shown_by(nearby))
        found = Standing(plan.status(days[0].evidence), days[:1], plan)
        for at, day in enumerate(days[1:], 2):
            reach = _WEEK - 1 if found.evidence.sampled < _ENOUGH else 1
            if found.status != Status.UNSURE or last - day.day > reach:
                break
            status = plan.status(joined(days[:at]).evidence)
            if status == Status.UNDER and plan.leans_over(found.evidence):
                break
            found = Standing(status, days[:at], plan)
        return found


def _is_misdated(day: Day) -> bool:
    """A few healthy leaves from a clock that runs ahead must not outdate all that follow."""
    is_ahead = day.day > date.today().toordinal() + 1
    return is_ahead and day.counts.leaves < _GLIMPSE and not day.counts.diseased_leaves


def by_bench(places: Iterable[Place]) -> dict[Place, tuple[Place, ...]]:
    benches: dict[Place, tuple[Place, ...]] = defaultdict(tuple)
    for place in places:
        benches[place.bench] += (place,)
    return benches


def house_of(tag: str) -> str:
    return tag.rpartition("/")[0]
