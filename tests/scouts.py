"""Simulated scouts, whose leaves have a known truth."""

import random
from contextlib import closing
from dataclasses import replace

import numpy as np

from leafcheck.records.log.counts import USUAL_FALSE_ALARMS, Evidence, Sample, leaf_weight, total
from leafcheck.records.log.history import History
from leafcheck.records.log.selection import Place
from leafcheck.records.statistics.advice import flagged_to_check, offers
from leafcheck.records.statistics.epidemiology import trend, trend_score
from leafcheck.records.statistics.sampling import Plan
from leafcheck.records.statistics.standings import Scouting
from logs import result

PLAN = Plan(0.1)


def diseased_per_photo(rng, share, size, leaves, correlation):
    """Beta-binomial counts: each photo's plant has an incidence of its own."""
    spread = 1 / min(max(correlation, 1e-6), 1 - 1e-6) - 1
    return rng.binomial(leaves, rng.beta(share * spread, (1 - share) * spread, size))


def flagged_per_photo(rng, share, size, *, leaves=1, correlation=0, alarms=0.05, finds=0.95):
    diseased = diseased_per_photo(rng, share, size, leaves, correlation)
    return rng.binomial(diseased, finds) + rng.binomial(leaves - diseased, alarms)


def statuses(flagged, photos, leaves=1):
    """Of unchecked visits, each with so many leaves flagged in its `photos`."""
    weight, (kinds, where) = leaf_weight(leaves), np.unique(flagged, return_inverse=True)
    sampled = photos * leaves * weight
    found = (Evidence(sampled, own * weight, sampled * USUAL_FALSE_ALARMS) for own in kinds)
    return np.array([PLAN.status(evidence).value for evidence in found])[where]


def first_answers(flagged):
    """Of scouts who look after every leaf of (visits, leaves), and stop at the first answer."""
    so_far = flagged.cumsum(axis=1)
    seen = np.array([statuses(so_far[:, at], at + 1) for at in range(flagged.shape[1])]).T
    return seen[np.arange(len(seen)), (seen != "unsure").argmax(axis=1)]


def checked_status(rng, share, leaves, alarms, *, stops=False):
    """After the checks of flagged leaves that the page asks for. With `stops`, the scout makes
    them whenever there is an answer, and moves on if it stands.
    """
    evidence, unchecked = Evidence(), []

    def check():
        nonlocal evidence
        while unchecked and flagged_to_check(PLAN.status(evidence), evidence) > 0:
            real = unchecked.pop(rng.randrange(len(unchecked)))
            evidence = total(
                [evidence, Evidence(true_alarms=real, false_alarms=not real, asked=1)], Evidence
            )
        return PLAN.status(evidence)

    for seen in range(1, leaves + 1):
        diseased = rng.random() < share
        flagged = rng.random() < (0.95 if diseased else alarms)
        unchecked += [diseased] * flagged
        evidence = Evidence(
            seen, evidence.flagged + flagged, seen * USUAL_FALSE_ALARMS, *evidence[3:]
        )
        if stops and PLAN.status(evidence) != "unsure" and check() != "unsure":
            break
    return check().value


def share_rising(rng, shares, days, photos, leaves, runs):
    """Leaves of one photo have a correlation of 0.3."""
    shares = np.broadcast_to(shares, len(days))
    counts = [
        diseased_per_photo(rng, share, (runs, own), leaves, 0.3).sum(axis=1)
        for share, own in zip(shares, photos, strict=True)
    ]
    kinds, times = np.unique(np.transpose(counts), axis=0, return_counts=True)
    sizes = [(own * leaves, own * leaves * leaf_weight(leaves)) for own in photos]
    rising = [
        trend(
            [trend_score([Sample(*own[:2], *own[2]) for own in zip(days, run, sizes, strict=True)])]
        )
        == "rising"
        for run in kinds.tolist()
    ]
    return times[rising].sum() / runs


def simulated_photos(rng, share, photos, *, leaves=1, alarms=0.05, finds=0.95):
    """Each photo's result, and whether each of its leaves is diseased."""
    for _ in range(photos):
        truths = [rng.random() < share for _ in range(leaves)]
        seen = sorted((rng.random() < (finds if own else alarms), own) for own in truths)[::-1]
        flagged = sum(own for own, _ in seen)
        yield result(flagged, leaves - flagged), [truth for _, truth in seen]


def visit(log, tag, photos, *, checks=True, captured=None):
    """Logs the photos, answers each check that the page asks for, and gives the standing."""
    rng, truths = random.Random(f"{tag} {captured}"), {}
    for photo, truth in photos:
        entry = log.add(replace(photo, captured=captured), tag, uid=f"{rng.getrandbits(128):032x}")
        truths[entry.id] = truth
    while True:
        with closing(History(log.path)) as history:
            scouting = Scouting(history, 10)
            standing = scouting.of([Place(tag)])
            asked = offers(scouting, [Place(tag)], standing) if checks and standing else []
        if not (asked := [check for check in asked if check.scan.id in truths]):
            return standing
        check = asked[0]
        verdict = "diseased" if truths[check.scan.id][check.leaf - 1] else "healthy"
        log.correct(check.scan.id, {"verdict": verdict, "leaf": check.leaf, "asked": True})
