"""A stay study made ready to fit: its stays, their splits, and every name in it checked against the table."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

import numpy as np
import polars as pl

from decursus.arrays import Array, Ints
from decursus.columns.leaks.stay import Screening, screen_columns
from decursus.columns.splitting import cutoff_of, make_splits, settle_validation
from decursus.columns.subgroups import subgroup_columns
from decursus.errors import InputError
from decursus.evaluation.splits import Splits
from decursus.notices import notice, warn
from decursus.stay.data.admissions import Admissions, read_admissions
from decursus.stay.data.outcomes import days_per_unit, days_until
from decursus.stay.data.row_order import row_hashes, stay_order
from decursus.stay.data.stays import Stays
from decursus.study.schema import Selection, StayStudy
from decursus.tables.text import fold_name

DEFAULT_SHARE = 0.25
_MOST_PERIODS = 120


@dataclass(frozen=True)
class Training:
    """What a fit may learn from: these rows' outcomes as known at the time, without the columns that leak."""

    stays: Stays
    targets: pl.DataFrame
    screening: Screening


@dataclass(frozen=True)
class StayData:
    study: StayStudy  # with every default filled in, and columns spelt as in the table
    admissions: Admissions
    splits: Splits
    known: Stays  # the stays as training may see them
    targets: pl.DataFrame  # the columns under `targets`, except the length of stay itself
    subgroups: dict[str, Array]

    @cached_property
    def fingerprint(self) -> str:
        stays = self.admissions.stays
        outcome = map(pl.Series, "dxcp", (stays.days, stays.died, stays.discharged, stays.patients))
        return sha256((self.admissions.hashes + row_hashes([*outcome, *self.targets])).tobytes()).hexdigest()

    @cached_property
    def final(self) -> Training:
        """For the model that is saved."""
        return self.training(self.splits.final)

    @property
    def left_out(self) -> dict[str, str]:
        """In the table's order, each column that the saved model may not use, and why."""
        reasons = self.admissions.left_out | self.final.screening.left_out
        return {name: reasons[name] for name in self.admissions.table.columns if name in reasons}

    def training(self, rows: Ints) -> Training:
        # Ordered again, so that nothing held out or not yet known has a say even in how ties fall.
        known = self.known.select([]).take(rows)
        rows = rows[
            stay_order(
                self.admissions.hashes[rows], known.days, known.discharged, known.died, [known.patients]
            )
        ]
        stays, study, admitted = self.known.take(rows), self.study, self.admissions.admitted
        if not stays.discharged.any():
            raise InputError(
                f"There are no events to learn from: none of the {len(stays):,} training stays ended in "
                "discharge. Give more admissions, or change [validation]."
            )
        keep = {*self.admissions.table.matching(study.admissions.keep), *study.selection.force}
        admitted = None if admitted is None else admitted.gather(rows)
        screening = screen_columns(stays.columns, stays.days, stays.discharged, stays.died, admitted, keep)
        usable = stays.select(name for name in stays.columns.columns if name not in screening.left_out)
        targets = [
            self.targets[name].gather(rows) if name in self.targets else pl.Series(name, stays.days)
            for name in study.selection.targets
        ]
        return Training(usable, pl.DataFrame(targets), screening)


def prepare(study: StayStudy) -> StayData:
    admissions = read_admissions(study)
    study, stays, validation = admissions.study, admissions.stays, study.validation
    validation = settle_validation(validation, stays.patients, stays.discharged, DEFAULT_SHARE)
    values, known = admissions.admitted, stays
    if validation.column is not None:
        read = admissions.table.times if validation.after is not None else admissions.table.categories
        values = read(validation.column).gather(admissions.places)
    splits = make_splits(validation, stays.patients, stays.discharged, values)
    if validation.after is not None and values is not None:
        known = _known_at_split(study, admissions, values)

    length = _name_of_length(study, admissions)
    selection = _spelt_as_in_table(study.selection, admissions, length)
    targets = pl.DataFrame([admissions.column(name) for name in selection.targets if name != length])
    study = study.model_copy(update={"validation": validation, "selection": selection})
    data = StayData(study, admissions, splits, known, targets, subgroups_of(study, admissions))
    for name in selection.force:
        if reason := data.final.screening.left_out.get(name):
            raise InputError(f"`force` lists `{name}`, which cannot be used in the training rows. {reason}")
    _check_follow_up(admissions)
    if study.admissions.id is None:
        _check_repeats(admissions)
    return data


def _known_at_split(study: StayStudy, admissions: Admissions, values: pl.Series) -> Stays:
    """A model built at `after` could not have known how the stays then running would end."""
    starts, column = admissions.admitted, study.validation.column
    is_admitted = column is None or fold_name(column) == fold_name(study.outcome.admitted or "")
    few_numbers = values.dtype.is_numeric() and values.n_unique() <= min(_MOST_PERIODS, len(values) / 5)
    if few_numbers and not is_admitted:
        notice(
            f"`{column}` holds periods, such as years, rather than times, so training stays that ran past "
            "`after` are not censored there. To have that, split on the admission date."
        )
        return admissions.stays
    starts = starts.fill_null(values) if starts is not None and starts.dtype == values.dtype else values
    followed = days_until(cutoff_of(study.validation), starts, days_per_unit(study))
    return admissions.stays.known_by(followed.clip(0))


def subgroups_of(study: StayStudy, admissions: Admissions) -> dict[str, Array]:
    columns = map(admissions.column, study.validation.subgroups)
    return subgroup_columns(map(admissions.spelling.of_column, columns))


def _name_of_length(study: StayStudy, admissions: Admissions) -> str:
    if study.outcome.length is not None:
        return admissions.table.find(study.outcome.length)
    return "length of stay" if admissions.table.has("days") else "days"


def _spelt_as_in_table(selection: Selection, admissions: Admissions, length: str) -> Selection:
    table = admissions.table

    def predictors(names: list[str], key: str) -> list[str]:
        found = list(dict.fromkeys(map(table.find, names)))
        for name in found:
            if name in admissions.left_out:
                raise InputError(
                    f"`{key}` lists `{name}`, which is not a predictor. {admissions.left_out[name]}"
                )
        return found

    def target(name: str) -> str:
        is_length = fold_name(name) == fold_name(length) or (name == "days" and not table.has(name))
        return length if is_length else table.find(name)

    force = predictors(selection.force, "force")
    if selection.max_columns is not None and len(force) > selection.max_columns:
        raise InputError(f"`force` lists {len(force)} columns, more than `max_columns`. Raise `max_columns`.")
    compare = {expert: predictors(names, f"compare.{expert}") for expert, names in selection.compare.items()}
    targets = list(dict.fromkeys(map(target, selection.targets))) or [length]
    return selection.model_copy(update={"force": force, "targets": targets, "compare": compare})


def _check_follow_up(admissions: Admissions) -> None:
    """An export of discharges holds only the short ones among its latest admissions."""
    stays, admitted = admissions.stays, admissions.admitted
    if admitted is None or not admitted.dtype.is_temporal() or admitted.has_nulls():
        return
    starts = admitted.dt.epoch("s").to_numpy() / 86_400
    recent = starts > np.quantile(starts + stays.days, 0.999) - np.quantile(stays.days, 0.9)
    if not max(20, 0.02 * len(stays)) <= recent.sum() <= len(stays) / 2:
        return
    if stays.ended[recent].mean() > 0.95 and stays.days[recent].mean() < 0.7 * stays.days[~recent].mean():
        warn(
            f"The latest {recent.sum():,} admissions are short and nearly all have ended, so the table may "
            "lack stays that were still running. That makes predictions too short. Add those stays with "
            "`as_of`, or leave out the latest admissions with `query`."
        )


def _check_repeats(admissions: Admissions) -> None:
    """Different stays that are alike at admission mostly differ in length; copies of one stay do not."""
    days, order = admissions.stays.days, np.argsort(admissions.hashes, kind="stable")
    alike = np.diff(admissions.hashes[order]) == 0
    copies = int((alike & (np.diff(days[order]) == 0)).sum())
    lengths_vary = np.unique(days, return_counts=True)[1].max() < len(days) / 2
    if lengths_vary and copies >= max(20, 0.05 * len(days), 0.8 * alike.sum()):
        warn(
            f"{copies:,} of {len(days):,} rows repeat another in every predictor and in length, as after a "
            "join. Copies of one admission make the figures look better and surer than they are. Remove "
            "them with `query`, or name the admission's `id` if they are different stays."
        )
