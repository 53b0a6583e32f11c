"""`dc.KaplanMeier` and `dc.AalenJohansen`: the curves of `survival_curves`, by group and with intervals."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from decursus.arrays import Floats, Ints
from decursus.cox.algebra import ChiSquare, chi_square
from decursus.cox.risksets import distinct_times, ranked
from decursus.errors import InputError
from decursus.estimators.settings import check_choice, check_share
from decursus.estimators.survival.intervals import Interval, with_interval
from decursus.estimators.survival.roles import Roles, asked_times, given_apart, named
from decursus.estimators.survival.table import Table, category_of, level_name, names_in, refuse
from decursus.follow_up import EVENT, FollowUp
from decursus.notices import warn
from decursus.survival_curves import (
    StepCurve,
    aalen_johansen,
    at_risk_and_ending,
    greenwood_errors,
    jackknife_errors,
    kaplan_meier,
)

_EXACTLY = 1e-8  # a curve this close to a quantile is on it


@dataclass(frozen=True)
class _Curve:
    """One group's curve for one cause. Its times are ranks, as `ranked` gives them."""

    keys: dict[str, str]
    courses: FollowUp
    weights: Floats
    cause: int
    estimate: StepCurve
    errors: StepCurve


class _Curves(BaseEstimator, ABC):
    _estimate: str  # the name of the curve's column

    def __init__(self, level: float = 0.95, interval: Interval = "log", robust: bool | None = None) -> None:
        self.level, self.interval, self.robust = level, interval, robust

    def summary(self, times: Any = None) -> pl.DataFrame:
        """Each curve at `times`, by default those at which any of its group's rows ended or was censored.

        `events` counts those since the time before. Past a group's last row, its curve is empty unless
        everyone had ended.
        """
        check_is_fitted(self)
        asked = None if times is None else self._placed(np.unique(asked_times(times, self._in_days)))
        return pl.concat(self._table(curve, asked) for curve in self._curves).fill_nan(None)

    def quantile(self, share: float) -> pl.DataFrame:
        """The time by which this share had had the event, with its interval. Empty if it is never reached.

        As in R, where a curve rests exactly on the share, this is the middle of that stretch.
        """
        check_is_fitted(self)
        check_share("share", share, 0.25)
        rows = []
        for curve in self._curves:
            table = self._table(curve, None)
            lines = table.select(self._estimate, "high", "low").to_numpy().T
            risen = lines if self._estimate == "incidence" else 1 - lines[[0, 2, 1]]
            found = [_reached(table["time"].to_numpy(), line, share) for line in risen]
            rows.append(curve.keys | dict(zip(("time", "low", "high"), found, strict=True)))
        return pl.DataFrame(rows).fill_nan(None)

    def median(self) -> pl.DataFrame:
        """`quantile(0.5)`, in a column named `median`."""
        return self.quantile(0.5).rename({"time": "median"})

    def _read(self, frame: Any, duration: Any, event: Any, **given: Any) -> tuple[Table, Roles]:
        is_column = len(frame.shape) == 1 if hasattr(frame, "shape") else isinstance(frame, list | tuple)
        if is_column and (duration is None or event is None):  # fit(durations, events)
            rows = pl.DataFrame({"row": np.arange(len(frame))})
            frame, duration, event = rows, frame, event if duration is None else duration
        table = Table(frame)
        if duration is None or not table.rows:
            raise InputError("Give a table with at least one row, and its `duration`.")
        given |= {"duration": duration, "event": event}
        return table, Roles(**named(table, given))

    def _fit(self, table: Table, roles: Roles, causes: Ints, by: Any, strata: Any) -> Self:
        time, start = roles.times(table)
        self._in_days = roles.duration in table.in_days
        weights = roles.case_weights(table)
        if not (kept := weights > 0).any():
            raise InputError(f"`{roles.weights}` is zero in every row.")
        self._dependent = roles.need_robust_errors(table) if self.robust is None else self.robust
        names = _names(table, "by", by)
        keys, groups = table.groups(names)
        headings = [_heading(name) for name in names]
        layers = table.groups(_names(table, "strata", strata))[1]
        self.times_, courses = ranked(time, causes, start)
        self._courses, self._weights = courses.take(kept), weights[kept]
        self._groups, self._strata = (
            np.zeros(kept.sum(), np.int64) if each is None else each[kept] for each in (groups, layers)
        )
        clusters = roles.clusters(table)[kept]
        self._curves = [
            curve
            for rows in _rows_by(self._groups)
            for curve in self._fitted(
                dict(zip(headings, keys[self._groups[rows[0]]], strict=True)),
                self._courses.take(rows),
                self._weights[rows],
                clusters[rows],
            )
        ]
        if start is not None and any(_ends_early(each.courses, each.weights) for each in self._curves):
            warn(
                "Everyone at risk ended before others had entered, so a curve stops there and ignores the "
                "later rows. Raise `start` to a time when more are at risk, and drop those who ended by then."
            )
        return self

    @abstractmethod
    def _fitted(
        self, keys: dict[str, str], courses: FollowUp, weights: Floats, clusters: Ints
    ) -> Iterator[_Curve]:
        """One group's curves."""

    def _table(self, curve: _Curve, asked: Floats | None) -> pl.DataFrame:
        courses, weights = curve.courses, curve.weights
        if asked is None:
            exits = np.unique(courses.exit)
            asked = np.array([self.times_[exits.astype(np.int64) - 1], exits, exits])
        times, reached, upcoming = asked
        grid = np.union1d(courses.exit, upcoming)
        at_risk, ending = at_risk_and_ending(courses, weights, grid, courses.cause == curve.cause)
        so_far = StepCurve(grid, np.append(0, ending.cumsum())).at(reached)
        if (unknown := upcoming > courses.exit.max()).any():
            unknown &= kaplan_meier(courses, weights).values[-1] > _EXACTLY
        share, errors = (
            np.where(unknown, np.nan, each.at(reached)) for each in (curve.estimate, curve.errors)
        )
        if self._estimate == "survival":
            errors[share <= 0] = np.nan  # Greenwood's formula divides by those left
        return pl.DataFrame(
            {
                **{
                    name: pl.repeat(level, len(times), dtype=pl.String, eager=True)
                    for name, level in curve.keys.items()
                },
                "time": times,
                "at_risk": at_risk[np.searchsorted(grid, upcoming)].round(9) + 0.0,
                "events": np.diff(so_far, prepend=0).round(9),
                self._estimate: share,
                **with_interval(share, errors, self.level, self.interval),
            }
        )

    def _placed(self, times: Floats) -> Floats:
        """The times, the rank of the last of `times_` up to each, and that of the first from it on."""
        places = distinct_times(np.append(self.times_, times.clip(-1e300, 1e300)))[1]
        own, asked = np.split(places, [len(self.times_)])
        return np.array(
            [times, np.searchsorted(own, asked, "right"), np.searchsorted(own, asked, "left") + 1]
        )

    def _log_rank(self, cause: int) -> ChiSquare:
        if self._dependent:
            raise InputError(
                "The log-rank test needs independent rows, and weights that are counts. Fit `CoxPH` with the "
                "same `cluster` and `weights`, and use its `wald_test`."
            )
        if len(groups := np.unique(self._groups)) < 2:
            raise InputError("The log-rank test compares groups. Give `by` a column with two levels or more.")
        excess, variance = np.zeros(len(groups)), np.zeros((len(groups), len(groups)))
        for rows in _rows_by(self._strata):
            courses, weights, own = self._courses.take(rows), self._weights[rows], self._groups[rows]
            times, counted = np.unique(courses.exit[courses.cause == cause]), courses.cause == cause
            counts = [at_risk_and_ending(courses, weights * (own == each), times, counted) for each in groups]
            at_risk, ending = np.moveaxis(np.array(counts), 1, 0)
            total, events = at_risk.sum(0), ending.sum(0)
            shares = at_risk / total
            spread = shares * events * (total - events) / np.where(total > 1, total - 1, np.inf)
            excess += ending.sum(1) - shares @ events
            variance += np.diag(spread.sum(1)) - spread @ shares.T
        return chi_square(excess, variance, np.full(len(groups), 1e-10 * np.trace(variance)))


class KaplanMeier(_Curves):
    """The share with no event by each time, with the intervals, medians and log-rank test of R's `survival`.

    `interval` is "log" (R's default), "log-log" (lifelines') or "plain". `robust` asks for jackknife errors
    in place of Greenwood's; left out, they are used with clusters or with weights that are not whole numbers.

    >>> stays = {"days": [2, 3, 3, 8, 5, 9, 12, 14], "left": [1, 1, 0, 1, 1, 1, 1, 0], "ward": [*"aaaabbbb"]}
    >>> curves = KaplanMeier().fit(pl.DataFrame(stays), "days", "left", by="ward")
    >>> curves.summary(times=[7]).select("ward", "at_risk", "survival").rows()
    [('a', 1.0, 0.5), ('b', 3.0, 0.75)]
    >>> curves.median()["median"].to_list()
    [5.5, 10.5]
    >>> round(curves.log_rank_test().p, 3)
    0.077
    """

    _estimate = "survival"

    def fit(
        self,
        frame: Any,
        duration: Any = None,
        event: Any = None,
        *,
        by: Any = None,
        start: Any = None,
        weights: Any = None,
        cluster: Any = None,
        strata: Any = None,
    ) -> Self:
        """A curve for each group of `by`. Give names of columns, or arrays: `fit(durations, events)`.

        `strata` is for the log-rank test, which then compares rows only within a stratum.
        """
        table, roles = self._read(frame, duration, event, start=start, weights=weights, cluster=cluster)
        return self._fit(table, roles, roles.events(table).astype(np.int64), by, strata)

    def log_rank_test(self) -> ChiSquare:
        """Whether the groups' curves differ, as R's `survdiff` tests it."""
        check_is_fitted(self)
        return self._log_rank(EVENT)

    def _fitted(
        self, keys: dict[str, str], courses: FollowUp, weights: Floats, clusters: Ints
    ) -> Iterator[_Curve]:
        if self._dependent:
            errors = jackknife_errors(courses, weights, EVENT, clusters, weights)
        else:
            errors = greenwood_errors(courses, weights)
        yield _Curve(keys, courses, weights, EVENT, kaplan_meier(courses, weights), errors)


class AalenJohansen(_Curves):
    """The share that has had each kind of end by each time, where one end rules out the others.

    The settings are those of `KaplanMeier`. As in R, errors are always the jackknife's, and a weight is a
    sampling weight. With `robust=False` it counts rows instead. After `fit`, `causes_` names the ends.

    >>> stays = {"days": [2, 2, 3, 5], "end": ["home", "still in", "died", "home"]}
    >>> curves = AalenJohansen().fit(pl.DataFrame(stays), "days", "end", censored="still in")
    >>> curves.summary(times=[4]).select("cause", "incidence").rows()
    [('died', 0.375), ('home', 0.25)]
    """

    _estimate = "incidence"

    def fit(
        self,
        frame: Any,
        duration: Any = None,
        event: Any = None,
        *,
        censored: Any = 0,
        by: Any = None,
        start: Any = None,
        weights: Any = None,
        cluster: Any = None,
        strata: Any = None,
    ) -> Self:
        """As `KaplanMeier.fit`, but `event` says how each row ended, as a whole number or as text.

        `censored` is the value, or a list of those, for a row whose end was not seen; None if there is none.
        """
        table, roles = self._read(frame, duration, event, start=start, weights=weights, cluster=cluster)
        if roles.event is None:
            raise InputError("Give `event`, the column that says how each row ended.")
        if not isinstance(column := table.column(roles.event), pl.Series):
            column = table.numbers(roles.event)
            refuse(roles.event, column % 1 != 0, "is not a whole number")
        levels, codes = category_of(roles.event, column)
        unseen = [] if censored is None else [level_name(each) for each in np.atleast_1d(censored).tolist()]
        # Any table of numbers may lack a 0. Otherwise, a value that no row has is more likely a slip.
        if unseen and not set(unseen) & set(levels) and (unseen != ["0"] or isinstance(column, pl.Series)):
            raise InputError(
                f"No row of `{roles.event}` is `{unseen[0]}`. Set `censored` to the value for an end that "
                "was not seen, or to None if every end was."
            )
        self.causes_ = [level for level in levels if level not in unseen]
        if not 0 < len(self.causes_) <= 100:
            raise InputError(f"`{roles.event}` must hold 1 to 100 kinds of end, not {len(self.causes_):,}.")
        causes = np.array([0 if level in unseen else self.causes_.index(level) + 1 for level in levels])
        return self._fit(table, roles, causes[codes], by, strata)

    def log_rank_test(self, cause: Any) -> ChiSquare:
        """Whether the groups differ in the rate of this end among those still at risk.

        That is the cause-specific hazard. It is not Gray's test, which compares the curves themselves.
        """
        check_is_fitted(self)
        check_choice("cause", level_name(cause), tuple(self.causes_))
        return self._log_rank(self.causes_.index(level_name(cause)) + 1)

    def _fitted(
        self, keys: dict[str, str], courses: FollowUp, weights: Floats, clusters: Ints
    ) -> Iterator[_Curve]:
        if self.robust is False:
            clusters, influence = np.arange(len(weights)), np.sqrt(weights)
        else:
            influence = weights
        for cause, name in enumerate(self.causes_, 1):
            errors = jackknife_errors(courses, weights, cause, clusters, influence)
            yield _Curve(
                keys | {"cause": name},
                courses,
                weights,
                cause,
                aalen_johansen(courses, weights, cause),
                errors,
            )


def _names(table: Table, role: str, given: Any) -> list[str]:
    """Columns' names, from one, from a list of them, or from values for each row."""
    if isinstance(given, list | tuple) and (len(given) != table.rows or set(given) <= set(table.names)):
        return names_in(given)
    return [*named(table, {role: given}).values()]


def _heading(name: str) -> str:
    taken = ("cause", "time", "at_risk", "events", "survival", "incidence", "se", "low", "high", "median")
    return "group" if name == given_apart("by") else f"by_{name}" if name in taken else str(name)


def _rows_by(groups: Ints) -> list[Ints]:
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)


def _ends_early(courses: FollowUp, weights: Floats) -> bool:
    return bool(kaplan_meier(courses, weights).at(courses.entry.max()) < _EXACTLY)


def _reached(times: Floats, risen: Floats, share: float) -> float:
    on, past = np.flatnonzero(risen >= share - _EXACTLY), np.flatnonzero(risen > share + _EXACTLY)
    return (times[on[0]] + times[past[0] if len(past) else -1]) / 2 if len(on) else np.nan
