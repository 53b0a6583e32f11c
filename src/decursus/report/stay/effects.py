"""The effects in days that a report picks out, in words and as a chart."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from decursus.encoding.cells import MISSING
from decursus.evaluation.results import Estimate
from decursus.report.charts.chart import BLUE, ORANGE, Chart, Spec
from decursus.report.charts.marks import guide, keyed, number, tips, whiskers
from decursus.report.charts.shared import Named
from decursus.report.words.numbers import listed, side_of_zero, tenths
from decursus.stay.explain.results import Effect
from decursus.stay.results import StayFit

MOST_ROWS, MOST_LEVELS = 30, 4
LOW_AND_HIGH = (0.1, 0.9)  # the quantiles at which a number is shown
WIDEST = 1.3  # times the largest effect; a longer interval is cut at the edge, or it would flatten the rest
OWN, SHARED = "Its own", "May be another column's"


class Contrast(NamedTuple):
    column: str
    value: str
    usual: str
    days: Estimate
    share: float
    inseparable_from: list[str]

    @property
    def least_days(self) -> float:
        """How far its interval stays from zero."""
        return max(self.days.low or 0, -(self.days.high or 0))


def contrasts(effect: Effect) -> list[Contrast]:
    """A category's clearest levels, or a low and a high value of a number, each against the usual one."""
    points, stays = effect.points, np.cumsum([point.stays for point in effect.points])
    if effect.kind != "category" and len(points) > 3:
        points = [points[at] for at in np.unique(np.searchsorted(stays / stays[-1], LOW_AND_HIGH))]
    found = [
        Contrast(
            effect.column,
            one.label,
            effect.usual,
            one.against_usual,
            one.stays / stays[-1],
            one.inseparable_from,
        )
        for one in points
        if one.against_usual and one.label and effect.usual and one.label != effect.usual
    ]
    clearest = sorted(found, key=lambda one: -one.least_days)[:MOST_LEVELS]
    return sorted(clearest, key=lambda one: one.days.value or 0) if effect.kind == "category" else found


def inseparable(effect: Effect) -> list[str]:
    return list(dict.fromkeys(name for point in effect.points for name in point.inseparable_from))


def shared_with(results: StayFit, column: str, value: str | None) -> list[str]:
    """The columns whose effect cannot be told from that of this value."""
    points = [point for effect in results.effects if effect.column == column for point in effect.points]
    own = [point for point in points if point.value is not None or point.label == (value or MISSING)]
    return own[0].inseparable_from if own else []


def in_brief(results: StayFit) -> Iterator[str]:
    clear = [
        (effect.spread_days, one.least_days * one.share, one)
        for effect in results.effects
        for one in contrasts(effect)
        if one.least_days > 0
    ]
    # The column that moves stays most, and of its values the one that accounts for most days.
    largest = max(clear, key=lambda found: found[:2])[2] if clear else None
    if largest:
        days, twins = largest.days, listed(largest.inseparable_from, 3)
        yield (
            _both_ends(results, largest.column)
            or f"With {largest.column} at {largest.value} in place of {largest.usual}, it predicts a stay "
            f"{_size(days)} days {'longer' if (days.value or 0) > 0 else 'shorter'} on average "
            f"{_range(days)}."
        ) + (f" That effect cannot be told apart from that of {twins}." if twins else "")
    if tangled := [one.column for one in results.effects if set(inseparable(one)) & set(results.selected)]:
        yield f"Some effects of {listed(tangled, 5)} cannot be told apart from another chosen column's."


def _both_ends(results: StayFit, column: str) -> str | None:
    """For a number whose curve clearly falls and then rises, or the reverse."""
    moves = next(
        (one.days_between for one in results.hazard_ratios if one.column == column and one.turns), []
    )
    if not moves or moves[0].end > moves[1].start or not all(map(side_of_zero, moves)):
        return None
    low, high = moves
    verb, than = ("lengthen", "longer") if side_of_zero(high) > 0 else ("shorten", "shorter")
    return (
        f"Both low and high values of {column} {verb} the stay. On average it predicts {_size(low)} days "
        f"{than} at {low.start:.10g} than at {low.end:.10g} {_range(low)}, and {_size(high)} days {than} at "
        f"{high.end:.10g} than at {high.start:.10g} {_range(high)}."
    )


def _size(days: Estimate) -> str:
    return tenths(abs(days.value or 0))


def _range(days: Estimate) -> str:
    low, high = sorted(abs(end or 0) for end in (days.low, days.high))
    return f"(95% interval {tenths(low)} to {tenths(high)})"


def chart(results: StayFit) -> Named:
    largest_first = sorted(results.effects, key=lambda effect: -effect.spread_days)
    rows: list[Spec] = [
        one.days.to_json()
        | {
            "name": f"{one.column}: {one.value} vs {one.usual}",
            "whose": SHARED if one.inseparable_from else OWN,
        }
        for effect in largest_first
        for one in contrasts(effect)
    ][:MOST_ROWS]
    if not rows:
        return
    legend: Spec | None = {} if any(row["whose"] == SHARED for row in rows) else None
    reach = WIDEST * max(abs(row["value"]) for row in rows)
    ends = np.clip(
        [min(0, *(row["low"] for row in rows)), max(0, *(row["high"] for row in rows))], -reach, reach
    )
    drawing = whiskers(
        rows,
        number(
            "value", "Change in the mean predicted stay, days", padding=8, domain=ends.tolist(), nice=False
        ),
        tips(name="Change", value="Days|+.1f", low="From|+.1f", high="To|+.1f"),
        [guide("x", 0)],
        width=560,
        color=keyed("whose", {OWN: BLUE, SHARED: ORANGE}, legend=legend),
        shape=keyed("whose", {OWN: "circle", SHARED: "diamond"}, legend=legend),
    )
    caption = (
        "How the prediction moves when one column is changed from its usual value, with 95% intervals. "
        "A category shows its clearest levels, and a number a low and a high value. Days allow for deaths: "
        "slower discharge can mean a shorter stay where more patients die."
    )
    if any(max(-row["low"], row["high"]) > reach for row in rows):
        caption += " The widest intervals are cut at the edge."
    yield "days", Chart("Each column's effect in days", caption, drawing)
