"""What the page shows of each patient."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import polars as pl

from decursus.report.today import words
from decursus.report.words.numbers import duration, percent
from decursus.results.present import RISK_LINE, Present
from decursus.results.reasons import NOT_MEASURED, named_usual
from decursus.special import logit
from decursus.study.now import Moment

_CLEAR_CHANGE, _SMALLEST_CHANGE = 0.4, 0.01  # in the log odds, and in the risk itself
_LIKELY = 0.5
_OPTIONAL = (
    "group", "risk_change", "risk_is_current", "risk_has_lapsed", "quiet", "overdue", "median_days", "death",
    "alert",
)  # fmt: skip


class Reason(NamedTuple):
    name: str
    value: str
    usual: str | None


class PageRow(NamedTuple):
    cells: dict[str, Any]  # the table's row, with None for a column that it lacks
    risk: str
    made: str | None  # when, if the risk is not current
    trend: str | None  # "rising" or "falling"
    was: str
    reasons: list[Reason]
    stay_reasons: list[Reason]
    discharge: str
    discharge_range: str
    leaving: float | None
    marks: list[str]  # by which the page filters


def page_rows(
    table: pl.DataFrame, found: Mapping[str, Present], now: Moment, leaving: str | None
) -> list[PageRow]:
    table = table.with_columns(pl.lit(None).alias(name) for name in _OPTIONAL if name not in table)
    reasons = {task: _reasons_by_id(present) for task, present in found.items()}
    ages: dict[str, float] = {}
    if "risk" in found:
        points = found["risk"].course.filter(name=RISK_LINE)
        ages = dict(points.group_by("id").agg(-pl.col("days").max()).rows())
    rows = []
    for cells in table.to_dicts():
        id, risk, chance = cells["id"], cells["risk"], cells[leaving] if leaving else None
        is_old = risk is not None and not cells["risk_is_current"]
        trend = None if is_old else _trend(risk, cells["risk_change"])
        flags = {
            "alert": cells["alert"],
            "rising": trend == "rising",
            "leaving": (chance or 0) >= _LIKELY,
            "overdue": cells["overdue"],
            "quiet": cells["quiet"],
        }
        rows.append(
            PageRow(
                cells,
                percent(risk),
                f"{duration(ages[id])} ago" if is_old or ages.get(id) else None,
                trend,
                percent(risk - cells["risk_change"]) if trend else "",
                reasons.get("risk", {}).get(id, []),
                reasons.get("stay", {}).get(id, []),
                *_discharge(cells, now),
                chance,
                [name for name, holds in flags.items() if holds],
            )
        )
    return rows


def courses(ids: pl.Series, found: Mapping[str, Present]) -> list[str]:
    """For each of `ids`, JSON of its lines: each one's `name`, `days` from now and `value`s.

    polars writes it, since a large hospital's points would be millions of Python objects.
    """
    points, *others = (present.course for present in found.values())
    for other in others:
        points = pl.concat([points, other.join(points, ["id", "name"], "anti", maintain_order="left")])
    rounded = pl.col("days").round(3), pl.col("value").round_sig_figs(5)
    lines = points.group_by("id", "name", maintain_order=True).agg(rounded)
    texts = lines.group_by("id").agg(pl.struct("name", "days", "value").struct.json_encode().str.join(","))
    by_id = dict(texts.rows())
    return [f"[{by_id.get(id, '')}]" for id in ids]


def _reasons_by_id(present: Present) -> dict[str, list[Reason]]:
    found: dict[str, list[Reason]] = {}
    for id, name, kind, value, usual in present.reasons.drop("effect").with_columns(named_usual()).rows():
        reason = Reason(name, kind, None) if kind == NOT_MEASURED else Reason(name, value, usual)
        found.setdefault(id, []).append(reason)
    return found


def _trend(risk: float | None, change: float | None) -> str | None:
    if risk is None or change is None or abs(change) < _SMALLEST_CHANGE:
        return None
    if abs(logit(risk) - logit(risk - change)) < _CLEAR_CHANGE:
        return None
    return "rising" if change > 0 else "falling"


def _discharge(cells: dict[str, Any], now: Moment) -> tuple[str, str]:
    """The likely day, and the range."""
    if cells["median_days"] is None:
        return "", ""
    low, median, high = (cells[f"{name}_days"] - cells["days_so_far"] for name in ("low", "median", "high"))
    if not isinstance(now, datetime):
        return f"In {duration(median)}", f"{duration(low)} to {duration(high)}"
    first, last = (words.day((now + timedelta(days)).date(), now.date()) for days in (low, high))
    return words.day(cells["likely_discharge"], now.date()), f"{first} to {last}" if first != last else ""
