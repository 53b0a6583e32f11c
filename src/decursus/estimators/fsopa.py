"""`dc.FSOPA`: the length-of-stay selection as a scikit-learn feature selector."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from decursus.arrays import Flags, Floats
from decursus.columns.kinds import holds_codes
from decursus.errors import InputError, did_you_mean
from decursus.estimators.frames import as_frame, outcome_columns
from decursus.estimators.settings import as_section
from decursus.phylogram.coding import is_text
from decursus.running.jobs import Runner
from decursus.stay.data.row_order import row_hashes, stay_order
from decursus.stay.data.stays import Stays, frame_of
from decursus.stay.selection.recipes import select
from decursus.study.schema import Selection
from decursus.tables.text import as_text


class FSOPA(SelectorMixin, BaseEstimator):
    """Keeps the few columns that explain a duration, or the order of any numeric target.

    Frames may hold text, dates and missing cells. The settings are those of a study's [selection]; an
    array's columns are named x0, x1 and so on. Unlike a study, it makes no leak checks.

    After `fit`: `selected_` (names, the most useful first), `support_`, and `lists_` (FS-OPA's 21 lists).

    >>> X = np.random.default_rng(0).normal(size=(400, 6))
    >>> FSOPA().fit(X, X[:, 1] - X[:, 4] + np.sin(np.arange(400))).get_support(indices=True)
    array([1, 4])
    """

    def __init__(
        self,
        recipe: str = "tuned",
        *,
        max_columns: int | None = None,
        force: Sequence[str] = (),
        criterion: str = "aic",
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.recipe = recipe
        self.max_columns = max_columns
        self.force = force
        self.criterion = criterion
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: Any = None, *, duration: Any = None, event: Any = None, groups: Any = None
    ) -> Self:
        """`y` is numbers, two columns (duration, event), or a structured array of an event and a time.

        `duration` (in place of `y`), `event` and `groups` (patients) are arrays, or names of columns of `X`,
        which are then never selected.
        """
        if y is None and duration is None:
            raise InputError(
                "FSOPA requires y to be passed, but the target y is None. Give `y` or `duration`."
            )
        if y is not None and duration is not None:
            raise InputError("Give `y` or `duration`, not both.")
        is_frame = hasattr(X, "columns")
        checked = validate_data(self, X, skip_check_array=is_frame, ensure_all_finite="allow-nan")
        table = as_frame(checked)
        given = (y if duration is None else duration, event, groups)
        y, event, groups = (_column(table, each) if isinstance(each, str) else each for each in given)
        roles = [each for each in given if isinstance(each, str)]
        predictors = [_typed(table[name]) for name in sorted(table.columns) if name not in roles]

        check_consistent_length(X, y, event, groups)
        stays, settings = _stays(predictors, *_outcome(y, event), groups), self._settings()
        target = pl.DataFrame({max(table.columns, key=len) + " (target)": stays.days})
        runner = Runner.of(self.n_jobs or 1)  # in scikit-learn, None is one core
        state = self.random_state
        seed = int(state.randint(2**31)) if isinstance(state, np.random.RandomState) else state or 0
        selected = select(stays, target, settings, seed, runner)
        self.selected_, self.lists_ = selected.columns, selected.lists.candidates.lists
        self.support_ = np.isin(table.columns, self.selected_)
        return self

    def _settings(self) -> Selection:
        keys = "recipe", "criterion", "max_columns", "force"
        return as_section(Selection, {key: getattr(self, key) for key in keys})

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _column(table: pl.DataFrame, name: str) -> Any:
    if name not in table:
        raise InputError(f"There is no column `{name}`.{did_you_mean(name, table.columns)}")
    return table[name].to_numpy()


def _typed(column: pl.Series) -> pl.Series:
    if is_text(column):
        return column.cast(pl.String)
    if column.dtype in (pl.Date, pl.Datetime):
        return column.cast(pl.Datetime("us"))
    numbers = (column.to_physical() if column.dtype.is_temporal() else column).cast(pl.Float64)
    numbers = numbers.set(~numbers.is_finite().fill_null(True), None)
    return as_text(numbers) if holds_codes(numbers) else numbers


def _outcome(y: Any, event: Any) -> tuple[Floats, Flags]:
    columns = outcome_columns(y)
    if "start" in columns:
        raise InputError("`y` has 3 columns. Give one, or two: duration, then event.")
    y = check_array(columns["duration"], ensure_2d=False, dtype=np.float64, input_name="y")
    event = columns.get("event", event)
    event = np.ones(len(y)) if event is None else np.asarray(event)
    if not np.isin(event, (0, 1)).all():
        raise InputError("Events must be 0 or 1. Where `y` has two columns, they are duration, then event.")
    # Cox's likelihood sees only the order, so a target below zero may be moved.
    return y - min(y.min(), 0), event.astype(bool)


def _stays(predictors: list[pl.Series], days: Floats, ended: Flags, groups: Any) -> Stays:
    table, died = frame_of(predictors, len(days)), np.zeros(len(days), bool)
    codes = [] if groups is None else [np.unique(np.asarray(groups), return_inverse=True)[1]]
    order = stay_order(row_hashes(table.get_columns()), days, ended, died, codes)
    return Stays.of(
        table[order], days[order], ended[order], died, codes[0][order] if codes else np.arange(len(days))
    )
