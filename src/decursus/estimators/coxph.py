"""Cox regression on a pandas or polars frame."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator

from decursus.arrays import Array, Floats
from decursus.cox.concordance import concordance
from decursus.cox.design import Design
from decursus.cox.fit import fit_cox
from decursus.cox.forward import Criterion, Subsets
from decursus.cox.risksets import RiskSets, Ties
from decursus.cox.wald import wald_table
from decursus.errors import InputError
from decursus.estimators.cox_frame import Frame, Terms, listed
from decursus.notices import notice, warn

Names = str | Sequence[str] | None


class CoxPH(BaseEstimator):
    """Cox's proportional-hazards model, with the conventions of R's `coxph`.

    `ridge` penalises each coefficient by ridge / 2 times its square, on the scale of its term's standard
    deviation. `robust` asks for sandwich errors; left out, they are used with clusters or with weights that
    are not whole numbers. `select` ("aic" or "bic") keeps only the columns that forward selection picks.

    >>> six = pl.DataFrame({"days": [1, 1, 6, 6, 8, 9], "left": [1, 0, 1, 1, 0, 1], "x": [1, 1, 1, 0, 0, 0]})
    >>> model = CoxPH().fit(six, duration="days", event="left")
    >>> model.summary()["hazard_ratio"].round(2).to_list()
    [5.35]
    >>> model.predict_median(pl.DataFrame({"x": [1, 0]}))
    array([6., 9.])
    """

    def __init__(
        self,
        ties: Ties = "efron",
        ridge: float = 0.0,
        robust: bool | None = None,
        select: Criterion | None = None,
    ) -> None:
        self.ties, self.ridge, self.robust, self.select = ties, ridge, robust, select

    def fit(
        self,
        frame: Any,
        duration: str,
        event: str | None = None,
        *,
        columns: Names = None,
        categorical: Names = None,
        start: str | None = None,
        strata: Names = None,
        weights: str | None = None,
        cluster: str | None = None,
    ) -> Self:
        """Fits on `columns`, by default all that play no other part. Without `event`, no row is censored."""
        self._check_settings()
        table, self._strata_columns = Frame(frame), listed(strata)
        parts = [duration, event, start, weights, cluster, *self._strata_columns]
        names = [name for name in table.names if name not in parts] if columns is None else listed(columns)
        if clash := [name for name in names if name in (duration, event)]:
            raise InputError(f"`{clash[0]}` is the outcome, so it cannot also be in `columns`.")
        self._strata, stratum = table.groups(self._strata_columns)
        sets = RiskSets(**table.outcome(duration, event, start, weights), strata=stratum, ties=self.ties)
        self._in_days = duration in table.in_days
        if not sets.count:
            raise InputError(f"There are no events in `{event or duration}`, so there is nothing to fit.")
        terms, design = Terms.fit(table, names, listed(categorical), pack=self.select is None)
        if self.select is not None:
            blocks = range(len(names))
            path = Subsets(design, [[block] for block in blocks], sets, self.select).forward(blocks)
            self.path_ = [(names[block], score) for block, score in path]
            terms.names = names = [name for name, _ in self.path_]
            design = design.select([block for block, _ in path])
        self._terms = terms
        self._fit = fit = fit_cox(design, sets, self._penalty(design))
        robust = cluster is not None or bool((sets.weights % 1).any()) if self.robust is None else self.robust
        self.variance_ = fit.variance
        if robust:
            clusters = table.groups(listed(cluster))[1]
            self.variance_ = fit.robust_variance(np.arange(design.rows) if clusters is None else clusters)
        self.columns_, self.terms_ = names, terms.labels
        self.coef_ = np.where(fit.estimable, fit.coefficients, np.nan)
        self.standard_errors_ = np.where(fit.estimable, np.sqrt(np.abs(np.diag(self.variance_))), np.nan)
        self.log_likelihood_ = fit.point.log_likelihood
        self.aic_ = 2 * (fit.degrees_of_freedom - self.log_likelihood_)
        self.redundant_ = [label for label, kept in zip(self.terms_, fit.estimable, strict=True) if not kept]
        self.infinite_ = [label for label, rising in zip(self.terms_, fit.infinite, strict=True) if rising]
        self._warn()
        return self

    def summary(self, level: float = 0.95) -> pl.DataFrame:
        """A row for each term, with the interval of its hazard ratio. Redundant terms are empty."""
        if not 0 < level < 1:
            raise InputError(f"`level` must be between 0 and 1, such as 0.95, not {level}.")
        return wald_table(self.terms_, self.coef_, self.standard_errors_, level)

    def proportional_hazards(self) -> pl.DataFrame:
        """R's `cox.zph` for each column, then for all. A small p says that an effect changes with time."""
        groups = [*self._terms.spans(), np.arange(len(self.terms_))]
        tests = zip([*self.columns_, "GLOBAL"], self._fit.proportional_hazards(groups), strict=True)
        rows = [(name, *test) for name, test in tests]
        return pl.DataFrame(rows, schema=["column", "chisq", "df", "p"], orient="row").fill_nan(None)

    def baseline_hazard(self) -> pl.DataFrame:
        """The cumulative hazard at each event time, for numbers of zero and reference levels."""
        pieces = []
        for stratum in range(len(self._strata)):
            times, logs = self._log_cumulative(stratum)
            with np.errstate(over="ignore"):
                hazard = np.exp(logs - self._terms.centres @ self._fit.coefficients)
            piece = pl.DataFrame({"time": times, "cumulative_hazard": hazard})
            if self._strata_columns:
                piece = piece.select(pl.lit(", ".join(self._strata[stratum])).alias("stratum"), pl.all())
            pieces.append(piece)
        return pl.concat(pieces)

    def predict(self, frame: Any) -> Floats:
        """Each row's log hazard ratio against one fixed row, with middling numbers and reference levels."""
        return self._terms.predictor(Frame(frame), self._fit.coefficients)

    def predict_survival(self, frame: Any, times: Any = None) -> Floats:
        """The chance of no event by each of `times` (by default `times_`): a row for each row of `frame`."""
        times = self.times_ if times is None else self._as_numbers(np.atleast_1d(times))
        if np.isnan(times).any():
            raise InputError("`times` holds an empty value.")
        predictor = self.predict(frame)
        survival = np.empty((len(predictor), len(times)))
        for rows, steps, logs in self._by_stratum(frame):
            reached = np.append(-np.inf, logs)[np.searchsorted(steps, times, side="right")]
            with np.errstate(over="ignore"):
                survival[rows] = np.exp(-np.exp(predictor[rows, None] + reached))
        return survival

    def predict_median(self, frame: Any) -> Floats:
        """The first time at which each row's curve is at or below one half; NaN if it never is."""
        predictor = self.predict(frame)
        medians = np.empty(len(predictor))
        for rows, steps, logs in self._by_stratum(frame):
            medians[rows] = np.append(steps, np.nan)[
                np.searchsorted(logs, np.log(np.log(2)) - predictor[rows])
            ]
        if never := int(np.isnan(medians).sum()):
            notice(f"The survival curve of {never:,} rows never falls to one half, so their median is empty.")
        return medians

    def score(self, frame: Any, duration: str, event: str | None = None) -> float:
        """Harrell's concordance of the hazard ratios, over all pairs of rows."""
        outcome = Frame(frame).outcome(duration, event, None, None)
        return concordance(outcome["time"], outcome["event"], -self.predict(frame))

    @property
    def times_(self) -> Floats:
        """The distinct event times of the training rows."""
        return np.unique(self._fit.likelihood.sets.times)

    def _as_numbers(self, times: Array) -> Floats:
        if times.dtype.kind != "m" and not any(isinstance(time, timedelta) for time in times):
            return times.astype(float)
        if not self._in_days:
            raise InputError(
                "The model was fitted on plain numbers, so give `times` as numbers in their unit."
            )
        return times.astype("timedelta64[us]") / np.timedelta64(1, "D")

    def _by_stratum(self, frame: Any) -> list[tuple[Any, Floats, Floats]]:
        seen, stratum = Frame(frame).groups(self._strata_columns)
        known = {key: number for number, key in enumerate(self._strata)}
        if new := [key for key in seen if key not in known]:
            raise InputError(
                f"The stratum {', '.join(new[0])} was not in training, so it has no baseline hazard."
            )
        return [
            (slice(None) if stratum is None else stratum == number, *self._log_cumulative(known[key]))
            for number, key in enumerate(seen)
        ]

    def _log_cumulative(self, stratum: int) -> tuple[Floats, Floats]:
        sets = self._fit.likelihood.sets
        own = slice(*np.searchsorted(sets.set_strata, [stratum, stratum + 1]))
        return sets.times[own][::-1], np.logaddexp.accumulate(
            sets.log_hazards(self._fit.point.risks, own)[::-1]
        )

    def _penalty(self, design: Design) -> Floats | float:
        return self.ridge and self.ridge * design.spreads(np.ones(design.rows)) / max(design.rows - 1, 1)

    def _check_settings(self) -> None:
        if self.ties not in ("efron", "breslow"):
            raise InputError(f'`ties` must be "efron" or "breslow", not {self.ties!r}.')
        if not 0 <= self.ridge < np.inf:
            raise InputError(f"`ridge` must be zero or more, not {self.ridge}.")
        if self.select not in (None, "aic", "bic"):
            raise InputError(f'`select` must be "aic" or "bic", not {self.select!r}.')

    def _warn(self) -> None:
        if self.redundant_:
            warn(f"Left out as redundant (constant, or fixed by earlier terms): {_quoted(self.redundant_)}.")
        if self.infinite_:
            warn(
                f"The coefficient of {_quoted(self.infinite_)} may be infinite: the term separates "
                "earlier events from later ones, so its interval and p-value mean nothing. "
                "Merge rare levels or set `ridge`."
            )
        elif not self._fit.converged:
            warn("The fit did not converge. Look for nearly identical columns, or set `ridge`.")


def _quoted(labels: Sequence[str]) -> str:
    more = f" and {len(labels) - 10} more" if len(labels) > 10 else ""
    return ", ".join(f"`{label}`" for label in labels[:10]) + more
