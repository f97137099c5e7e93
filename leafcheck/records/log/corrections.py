"""What people said of an entry, kept so that copies merge in any order, with no clock.

An edit sets one field, and replaces the edits of that field that its author had seen. Edits that
did not see each other all stand: then `diseased` wins, and the entry is disputed.
"""

import secrets
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from leafcheck.choices import Verdict
from leafcheck.records.names import uid_of

Record = dict[str, Any]  # what `scan --json` prints
Answer = Literal["healthy", "diseased", "no_leaf"]
LeafNumber = Annotated[int, Meta(ge=1, le=10_000)]  # from 1, as pictures and tables number them
Whole = Annotated[int, Meta(ge=0, le=2**53)]
_Token = Annotated[str, Meta(pattern=r"\A[0-9a-f]{12}\Z")]

_WORST_FIRST = ("diseased", "retake", "error", "healthy", "no_leaf")


class Opinion(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Of the whole entry, or of single leaves. An empty one gives the model its say again."""

    verdict: Answer | None = None
    diseased_leaves: LeafNumber | None = None
    leaves: dict[LeafNumber, Answer] = msgspec.field(default_factory=dict)
    asked: tuple[LeafNumber, ...] = ()  # the leaves that the page chose, and not the person

    def answers(self, leaves: Sequence[Record]) -> dict[int, str]:
        """By leaf number. A count of diseased leaves goes to those with the highest scores."""
        numbered = dict(enumerate(leaves, 1))
        ranked = sorted(numbered, key=lambda number: -(numbered[number]["score"] or 0))
        answers: dict[int, str] = {}
        if self.verdict == "diseased":
            flagged = sum(leaf["verdict"] == Verdict.DISEASED for leaf in leaves)
            answers = dict.fromkeys(ranked if self.diseased_leaves else (), "healthy")
            answers |= dict.fromkeys(ranked[: self.diseased_leaves or flagged or 1], "diseased")
        elif self.verdict:
            answers = dict.fromkeys(ranked, self.verdict)
        return answers | {at: answer for at, answer in self.leaves.items() if at in numbered}

    def of_another_verdict(self, leaves: Sequence[Record]) -> "Opinion":
        """Its author has not seen these leaves, so it keeps its disease and clears none."""
        seen = self.diseased_leaves or list(self.leaves.values()).count("diseased")
        if not (seen or self.verdict == "diseased"):
            return Opinion()
        counted = Opinion("diseased", seen or 1).answers(leaves)
        found: dict[int, Answer] = {at: "diseased" for at in counted if counted[at] == "diseased"}
        return Opinion("diseased", leaves=found if seen > 1 else {})


class Edit(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    id: _Token
    opinion: Opinion | None = None  # None where it sets the tag
    saw: _Token | None = None  # the model's verdicts that the opinion is of
    tag: str | None = None  # empty for none; None gives back the first
    corrected_at: Whole = 0  # only from a log of version 2, in which the later one counts


class Outcome(NamedTuple):
    """All that stands, as one correction."""

    answers: dict[int, str]  # by leaf number
    opinions: list[Opinion]  # those that say anything
    tag: str | None
    disputed: bool

    @property
    def asked(self) -> set[int]:
        return {at for opinion in self.opinions for at in opinion.asked if at in self.answers}


class Edits(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    standing: tuple[Edit, ...] = ()
    replaced: tuple[_Token, ...] = ()
    corrected_at: Whole = 0  # of the latest correction in the device's log of version 2

    @classmethod
    def from_version_2(
        cls, uid: str, record: Record, correction: Mapping[str, Any], at: int, *, own: bool = True
    ) -> "Edits":
        """A collector's correction need not be the device's `own`. If it moves the entry or finds
        disease, the device's next one must then not replace it.
        """
        edits = []
        if verdict := correction.get("verdict"):
            opinion = Opinion(verdict, correction.get("diseased_leaves"))
            order = at if own or verdict != Verdict.DISEASED else 0
            edits.append(Edit(_token(uid, at, verdict), opinion, _seen(record), None, order))
        if (tag := correction.get("tag")) is not None:
            edits.append(Edit(_token(uid, at), tag=tag, corrected_at=at if own else 0))
        return cls(tuple(edits), corrected_at=at if own else 0).merged(cls())

    def merged(self, other: "Edits") -> "Edits":
        latest, both = max(self.corrected_at, other.corrected_at), self.standing + other.standing
        replaced = {*self.replaced, *other.replaced}
        replaced |= {edit.id for edit in both if 0 < edit.corrected_at < latest}
        ordered = sorted(both, key=lambda edit: (edit.id, edit.corrected_at, repr(edit)))
        standing = {edit.id: edit for edit in ordered if edit.id not in replaced}
        return Edits(tuple(standing.values()), tuple(sorted(replaced)), latest)

    def version(self, record: Record) -> str:
        """Names all that a person sees of the entry now."""
        return "-".join([_seen(record), *(edit.id for edit in self.standing)])

    def changed(
        self, record: Record, changes: Mapping[str, Any], version: str | None = None
    ) -> "Edits":
        """With a person's `changes` to the entry as it was at `version`, or else as it is."""
        saw, *ids = (version or self.version(record)).split("-")
        seen = [edit for edit in self.standing if edit.id in ids]
        opinions = [edit for edit in seen if edit.opinion is not None]
        moves = [edit for edit in seen if edit.opinion is None]
        new, replaced = [], []
        if changes.get("verdict") or (opinions and "verdict" in changes):
            opinion = _opinion(changes, Edits(tuple(opinions)).outcome(record))
            new.append(Edit(secrets.token_hex(6), opinion, saw))
            replaced += opinions
        if changes.get("tag") is not None or (moves and "tag" in changes):
            new.append(Edit(secrets.token_hex(6), tag=changes["tag"]))
            replaced += moves
        return self.merged(Edits(tuple(new), tuple(edit.id for edit in replaced)))

    def outcome(self, record: Record) -> Outcome:
        if not self.standing:
            return Outcome({}, [], None, False)
        leaves, seen = leaves_of(record), _seen(record)
        models = {at: leaf["verdict"] for at, leaf in enumerate(leaves, 1)}
        opinions, votes, said = [], [], set[tuple[int, str]]()
        for edit in self.standing:
            if edit.opinion is None:
                continue
            opinion = edit.opinion if edit.saw == seen else edit.opinion.of_another_verdict(leaves)
            if answers := opinion.answers(leaves):
                opinions.append(opinion)
                said |= answers.items()
            votes.append(models if edit.opinion == Opinion() else answers)
        by_leaf = {at: {vote[at] for vote in votes if at in vote} for at in models}
        winners = {at: worst(own) for at, own in by_leaf.items() if own}
        tags = {edit.tag for edit in self.standing if edit.opinion is None}
        return Outcome(
            {at: winner for at, winner in winners.items() if (at, winner) in said},
            opinions,
            max((tag for tag in tags if tag is not None), default=None),
            len(tags) > 1 or any(len(own) > 1 for own in by_leaf.values()),
        )


def leaves_of(record: Record) -> list[Record]:
    """Where the model found none, one stands for the leaf that a person may see."""
    return record["leaves"] or [{"verdict": record["verdict"], "score": None, "severity": None}]


def worst(verdicts: set[str]) -> str:
    return min(verdicts, key=_WORST_FIRST.index)


def _opinion(changes: Mapping[str, Any], before: Outcome) -> Opinion:
    """A word on one leaf, or `diseased` with no count, keeps what was said of the others."""
    verdict, count, leaf = (changes.get(name) for name in ("verdict", "diseased_leaves", "leaf"))
    answers: dict[int, Any] = before.answers
    if leaf:
        asked = before.asked | ({leaf} if changes.get("asked") else set())
        leaves: dict[int, Any] = dict(sorted((answers | {leaf: verdict}).items()))
        return Opinion(leaves=leaves, asked=tuple(sorted(asked)))
    if verdict == Verdict.DISEASED and not count and "diseased" in answers.values():
        if len(before.opinions) == 1 and not before.opinions[0].leaves:
            return before.opinions[0]
        return Opinion(verdict, leaves=answers, asked=tuple(sorted(before.asked)))
    return Opinion(verdict, count)


def _seen(record: Record) -> str:
    return _token(str(record["verdict"]), *(str(leaf["verdict"]) for leaf in record["leaves"]))


def _token(*parts: object) -> str:
    return uid_of(*parts)[:12]
