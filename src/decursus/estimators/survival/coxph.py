"""`dc.CoxPH`: Cox regression on a frame or an array."""

from collections.abc import Iterator
from typing import Any, Literal, Self, get_args, overload

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from decursus.arrays import Floats, Ints
from decursus.cox import residuals
from decursus.cox.algebra import ChiSquare, chi_square
from decursus.cox.baseline import Baseline
from decursus.cox.concordance import concordance
from decursus.cox.design import Design
from decursus.cox.fit import TimeScale, fit_cox
from decursus.cox.forward import Criterion, Subsets
from decursus.cox.risksets import RiskSets, Ties
from decursus.cox.wald import wald_table
from decursus.errors import InputError
from decursus.estimators.settings import check_choice, check_share
from decursus.estimators.survival.intervals import Interval, with_interval
from decursus.estimators.survival.question import Question
from decursus.estimators.survival.roles import asked_times
from decursus.estimators.survival.table import Names, Table, names_in
from decursus.estimators.survival.terms import Terms
from decursus.notices import notice, warn
from decursus.tables.text import listed

ByRow = Literal["martingale", "deviance"]
ByTerm = Literal["score", "dfbeta", "dfbetas", "schoenfeld", "scaled_schoenfeld"]


class CoxPH(BaseEstimator):
    """Cox's proportional-hazards model, with the conventions of R's `coxph`.

    `ridge` penalises each coefficient by ridge / 2 times its square, on the scale of its term's standard
    deviation. `robust` asks for sandwich errors; left out, they are used with clusters or with weights that
    are not whole numbers. `select` ("aic" or "bic") keeps only the columns that forward selection picks.
    `formula`, `duration` and `event` may be set here, where scikit-learn can search and copy them.

    >>> six = pl.DataFrame({"days": [1, 1, 6, 6, 8, 9], "left": [1, 0, 1, 1, 0, 1], "x": [1, 1, 1, 0, 0, 0]})
    >>> model = CoxPH().fit(six, duration="days", event="left")
    >>> model.summary()["hazard_ratio"].round(2).to_list()
    [5.35]
    >>> model.predict_median(pl.DataFrame({"x": [1, 0]}))
    array([6., 9.])
    >>> CoxPH(formula="Surv(days, left) ~ C(x, ref=1)").fit(six).terms_
    ['C(x, ref=1)[0]']
    """

    def __init__(
        self,
        ties: Ties = "efron",
        ridge: float = 0.0,
        robust: bool | None = None,
        select: Criterion | None = None,
        *,
        formula: str | None = None,
        duration: str | None = None,
        event: str | None = None,
    ) -> None:
        self.ties, self.ridge, self.robust, self.select = ties, ridge, robust, select
        self.formula, self.duration, self.event = formula, duration, event

    def fit(
        self,
        frame: Any,
        y: Any = None,
        event: Any = None,
        *,
        duration: Any = None,
        formula: str | None = None,
        columns: Names = None,
        categorical: Names = None,
        start: Any = None,
        strata: Names = None,
        weights: Any = None,
        cluster: Any = None,
    ) -> Self:
        """Fits `formula`, or `columns`, by default all that play no other part.

        `y` is the duration's name, or the outcome itself: a structured array as scikit-survival has it, or
        the columns (duration, event) or (start, duration, event). Without an event, no row is censored.
        """
        self._check_settings()
        table = Table(frame)
        given = {"duration": duration, "event": event, "start": start, "weights": weights, "cluster": cluster}
        for role, own in (("duration", self.duration), ("event", self.event)):
            given[role] = own if given[role] is None else given[role]
        asked = Question.of(table, y, given, strata, columns, self.formula if formula is None else formula)
        roles, (keys, stratum) = asked.roles, table.groups(asked.strata)
        time, entry = roles.times(table)
        weighed = roles.case_weights(table)
        sets = RiskSets(
            time, roles.events(table), start=entry, strata=stratum, weights=weighed, ties=self.ties
        )
        if not sets.count:
            raise InputError(
                f"There are no events in `{roles.event or roles.duration}`, so there is nothing to fit."
            )
        for name in names_in(categorical):
            table.column(name)
        terms, design = Terms.fit(table, asked.products, names_in(categorical), pack=self.select is None)
        if self.select is not None:
            terms, design = self._selected(terms, design, sets, self.select)
        fit = fit_cox(design, sets, self._penalty(design))
        self._asked, self._strata, self._terms, self._fit = asked, keys, terms, fit
        self._in_days, self.n_features_in_ = roles.duration in table.in_days, len(table.names)
        self._is_robust = roles.need_robust_errors(table) if self.robust is None else self.robust
        self.variance_ = fit.robust_variance(roles.clusters(table)) if self._is_robust else fit.variance
        self.columns_, self.terms_ = terms.names, terms.labels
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
        check_is_fitted(self)
        check_share("level", level, 0.95)
        return wald_table(self.terms_, self.coef_, self.standard_errors_, level)

    def likelihood_ratio_test(self, other: "CoxPH | None" = None) -> ChiSquare:
        """Against the model with no terms, or between this and `other`, where one is part of the other.

        >>> six = {"days": [1, 1, 6, 6, 8, 9], "left": [1, 0, 1, 1, 0, 1], "x": [1, 1, 1, 0, 0, 0]}
        >>> chisq, df, p = CoxPH().fit(six, "days", "left").likelihood_ratio_test()
        >>> round(chisq, 2), df, round(p, 2)
        (1.84, 1, 0.18)
        """
        if other is not None and not isinstance(other, CoxPH):
            raise InputError("`other` must be a fitted `CoxPH`.")
        for model in (self,) if other is None else (self, other):
            model._check_likelihood()
        if other is None:
            return self._fit.likelihood_ratio(None)
        smaller, larger = sorted((self._fit, other._fit), key=lambda fit: fit.estimable.sum())
        if not larger.likelihood.sets.is_like(smaller.likelihood.sets):
            raise InputError(
                "The two models were not fitted on the same rows, in the same order, with the same outcome, "
                "strata, weights and ties. Fit both on one table."
            )
        if not larger.holds(smaller):
            raise InputError(
                "The models are not nested: each has a term that the other lacks, or they were fitted "
                "on other rows. Compare their `aic_` instead."
            )
        if larger.estimable.sum() == smaller.estimable.sum():
            raise InputError("The two are the same model, so there is nothing to test.")
        return larger.likelihood_ratio(smaller)

    def wald_test(self) -> pl.DataFrame:
        """For each column or spline, then for all: are its terms all zero? It uses robust errors if any."""
        groups = [span[self._fit.estimable[span]] for span in self._spans()]
        blocks = [(self.coef_[own], self.variance_[np.ix_(own, own)]) for own in groups]
        return self._tests([chi_square(values, spread, 1e-10 * np.diag(spread)) for values, spread in blocks])

    def proportional_hazards(self, transform: TimeScale = "km") -> pl.DataFrame:
        """R's `cox.zph` for each column, then for all. A small p says that an effect changes with time."""
        check_choice("transform", transform, get_args(TimeScale))
        spans = self._spans()
        if transform == "log" and self.times_[0] <= 0:
            raise InputError('`transform="log"` needs every event to come after time 0.')
        return self._tests(self._fit.proportional_hazards(spans, transform))

    @overload
    def residuals(self, type: ByRow = "martingale") -> Floats: ...
    @overload
    def residuals(self, type: ByTerm) -> pl.DataFrame: ...
    def residuals(self, type: ByRow | ByTerm = "martingale") -> Floats | pl.DataFrame:
        """Of the training rows, as R's `residuals` gives them.

        "martingale" and "deviance" are arrays. "score", "dfbeta" and "dfbetas" have a column for each term.
        "schoenfeld" and "scaled_schoenfeld" have a row for each event, and begin with its `row` and `time`.

        >>> six = {"days": [1, 1, 6, 6, 8, 9], "left": [1, 0, 1, 1, 0, 1], "x": [1, 1, 1, 0, 0, 0]}
        >>> CoxPH().fit(six, "days", "left").residuals("martingale").round(2)
        array([ 0.72, -0.28, -0.44,  0.73, -0.37, -0.37])
        """
        check_is_fitted(self)
        check_choice("type", type, (*get_args(ByRow), *get_args(ByTerm)))
        fit, sets, leading = self._fit, self._fit.likelihood.sets, {}
        weights = np.where(sets.weights > 0, sets.weights, np.nan)
        if type in ("martingale", "deviance"):
            unexplained = residuals.martingale(fit.likelihood, fit.point) / weights
            return unexplained if type == "martingale" else residuals.deviance(unexplained, sets.event)
        if type in ("schoenfeld", "scaled_schoenfeld"):
            rows, values = residuals.schoenfeld(fit.likelihood, fit.point)
            if type == "scaled_schoenfeld":
                values = values @ fit.variance * len(rows) + self.coef_
            leading = {"row": rows, "time": sets.time[rows]}
        else:
            values = np.vstack([*residuals.scores(fit.likelihood, fit.point, np.arange(len(weights)))])
            if type == "score":
                values /= weights[:, None]
            else:
                errors = np.sqrt(np.abs(np.diag(fit.variance))) if type == "dfbetas" else 1.0
                values = values @ fit.variance / np.where(fit.estimable, errors, np.nan)
        leading = {f"event_{name}" if name in self.terms_ else name: each for name, each in leading.items()}
        return pl.DataFrame(leading | dict(zip(self.terms_, values.T, strict=True))).fill_nan(None)

    def baseline_hazard(self) -> pl.DataFrame:
        """The cumulative hazard at each event time, for terms of zero."""
        check_is_fitted(self)
        pieces = []
        for stratum, key in enumerate(self._strata):
            curve = self._baseline(stratum).log_hazard
            with np.errstate(over="ignore"):
                hazard = np.exp(curve.values[1:] - self._terms.centres @ self._fit.coefficients)
            piece = pl.DataFrame({"time": curve.times, "cumulative_hazard": hazard})
            pieces.append(piece.select(pl.lit(", ".join(key)).alias("stratum"), pl.all()) if key else piece)
        return pl.concat(pieces)

    def predict(self, frame: Any) -> Floats:
        """Each row's log hazard ratio against one fixed row, with middling numbers and reference levels."""
        return self._times(self._table(frame), self._fit.coefficients)

    def decision_function(self, frame: Any) -> Floats:
        """`predict`, under the name that scikit-learn's "roc_auc" scorer calls."""
        return self.predict(frame)

    def predict_survival(self, frame: Any, times: Any = None) -> Floats:
        """The chance of no event by each of `times` (by default `times_`): a row for each row of `frame`."""
        table, times = self._table(frame), self._asked_times(times)
        hazards = self._hazards(table, self._times(table, self._fit.coefficients), times)
        return np.exp(np.negative(hazards, out=hazards), out=hazards)

    def survival_curves(
        self, frame: Any, times: Any = None, level: float = 0.95, interval: Interval = "log"
    ) -> pl.DataFrame:
        """`predict_survival` with R's `survfit` errors: `row`, `time`, `survival`, `se`, `low` and `high`.

        >>> six = {"days": [1, 1, 6, 6, 8, 9], "left": [1, 0, 1, 1, 0, 1], "x": [1, 1, 1, 0, 0, 0]}
        >>> curves = CoxPH().fit(six, "days", "left").survival_curves(pl.DataFrame({"x": [0]}), times=[7])
        >>> curves.select("survival", "low", "high").to_numpy().round(2)
        array([[0.69, 0.34, 1.  ]])
        """
        table, times, fit = self._table(frame), self._asked_times(times), self._fit
        terms, steps = self._times(table, np.eye(len(self.terms_))), fit.likelihood.means(fit.point)[0]
        hazards = self._hazards(table, terms @ fit.coefficients, times)
        errors = np.empty_like(hazards)
        for rows, baseline in self._by_stratum(table):
            errors[rows] = baseline.relative_errors(terms[rows], times, steps, self.variance_)
        survival = np.exp(-hazards).ravel()
        errors = survival * np.nan_to_num(hazards).ravel() * errors.ravel()
        places = {"row": np.repeat(np.arange(table.rows), len(times)), "time": np.tile(times, table.rows)}
        return pl.DataFrame(
            places | {"survival": survival} | with_interval(survival, errors, level, interval)
        )

    def predict_median(self, frame: Any) -> Floats:
        """The first time at which each row's curve is at or below one half; NaN if it never is."""
        table = self._table(frame)
        needed, medians = np.log(np.log(2)) - self._times(table, self._fit.coefficients), np.empty(table.rows)
        for rows, baseline in self._by_stratum(table):
            curve = baseline.log_hazard
            medians[rows] = np.append(curve.times, np.nan)[np.searchsorted(curve.values[1:], needed[rows])]
        if never := int(np.isnan(medians).sum()):
            notice(f"The survival curve of {never:,} rows never falls to one half, so their median is empty.")
        return medians

    def score(
        self, frame: Any, y: Any = None, event: Any = None, *, duration: Any = None, sample_weight: Any = None
    ) -> float:
        """Harrell's concordance. The outcome is given as to `fit`, or else is in the same columns.

        As in R, an event is compared with the rows of its stratum that were at risk then.
        """
        table = self._table(frame)
        roles = self._asked.roles_in(table, y, duration, event, sample_weight)
        (time, start), strata = roles.times(table), table.groups(self._asked.strata)[1]
        # A refusal here would turn one rare level in one fold into a NaN for every setting of a search.
        predictor = self._terms.times(table, self._fit.coefficients, refuse_unseen=False)
        return concordance(time, roles.events(table), -predictor, roles.case_weights(table), start, strata)

    @property
    def times_(self) -> Floats:
        """The distinct event times of the training rows."""
        return np.unique(self._fit.likelihood.sets.times)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _table(self, frame: Any) -> Table:
        check_is_fitted(self)
        table = Table(frame)
        if not table.is_named and len(table.names) != self.n_features_in_:
            raise InputError(f"The array has {len(table.names)} columns; `fit` saw {self.n_features_in_}.")
        return table

    def _times(self, table: Table, coefficients: Floats) -> Floats:
        return self._terms.times(table, coefficients, refuse_unseen=self._asked.formula is not None)

    def _asked_times(self, times: Any) -> Floats:
        return self.times_ if times is None else asked_times(times, self._in_days)

    def _hazards(self, table: Table, predictor: Floats, times: Floats) -> Floats:
        logs = np.empty((table.rows, len(times)))
        for rows, baseline in self._by_stratum(table):
            logs[rows] = predictor[rows, None] + baseline.log_hazard.at(times)
        with np.errstate(over="ignore"):
            return np.exp(logs, out=logs)

    def _by_stratum(self, table: Table) -> Iterator[tuple[Any, Baseline]]:
        seen, stratum = table.groups(self._asked.strata)
        known = {key: number for number, key in enumerate(self._strata)}
        for number, key in enumerate(seen):
            if key not in known:
                raise InputError(
                    f"The stratum {', '.join(key)} was not in training, so it has no baseline hazard."
                )
            yield slice(None) if stratum is None else stratum == number, self._baseline(known[key])

    def _baseline(self, stratum: int) -> Baseline:
        return Baseline(self._fit.likelihood.sets, self._fit.point.risks, stratum)

    def _spans(self) -> list[Ints]:
        check_is_fitted(self)
        return [*self._terms.spans(), np.arange(len(self.terms_))]

    def _tests(self, tests: list[ChiSquare]) -> pl.DataFrame:
        rows = [(str(name), *test) for name, test in zip([*self.columns_, "GLOBAL"], tests, strict=True)]
        return pl.DataFrame(rows, schema=["column", *ChiSquare._fields], orient="row").fill_nan(None)

    def _selected(
        self, terms: Terms, design: Design, sets: RiskSets, criterion: Criterion
    ) -> tuple[Terms, Design]:
        if any(len(effect.factors) > 1 for effect in terms.effects):
            raise InputError("`select` could keep an interaction without its parts. Use one or the other.")
        blocks = range(len(terms.effects))
        path = Subsets(design, [[block] for block in blocks], sets, criterion).forward(blocks)
        self.path_ = [(terms.effects[block].name, score) for block, score in path]
        chosen = [block for block, _ in path]
        return Terms([terms.effects[block] for block in chosen]), design.select(chosen)

    def _penalty(self, design: Design) -> Floats | float:
        return self.ridge and self.ridge * design.spreads(np.ones(design.rows)) / max(design.rows - 1, 1)

    def _check_settings(self) -> None:
        check_choice("ties", self.ties, get_args(Ties))
        check_choice("select", self.select, (None, *get_args(Criterion)))
        if self.ridge is None or not 0 <= self.ridge < np.inf:
            raise InputError(f"`ridge` must be zero or more, not {self.ridge}.")

    def _check_likelihood(self) -> None:
        check_is_fitted(self)
        if self._fit.penalty.any():
            raise InputError("With `ridge`, the likelihood ratio is not chi-square. Compare `aic_` instead.")
        if self._is_robust:
            raise InputError(
                "The likelihood-ratio test needs independent rows and weights that are counts, and this "
                "model has robust errors. Use `wald_test`."
            )
        if self.select is not None:
            warn("The columns were selected on these rows, so the test's p-value is too small.")

    def _warn(self) -> None:
        if self.redundant_:
            names = listed(self.redundant_, 10)
            warn(f"Left out as redundant (constant, or fixed by earlier terms): {names}.")
        if self.infinite_:
            warn(
                f"The coefficient of {listed(self.infinite_, 10)} may be infinite: the term separates "
                "earlier events from later ones, so its interval and p-value mean nothing. "
                "Merge rare levels or set `ridge`."
            )
        elif not self._fit.converged:
            warn("The fit did not converge. Look for nearly identical columns, or set `ridge`.")
