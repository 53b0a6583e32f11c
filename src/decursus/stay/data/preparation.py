"""A stay study made ready to fit: its stays, their splits, and every name in it checked against the table."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from hashlib import sha256

import numpy as np
import polars as pl

from decursus.arrays import Array, Ints
from decursus.columns.leaks.stay import Screening, screen_columns
from decursus.columns.splitting import cutoff_of, make_splits, settle_validation
from decursus.columns.subgroups import subgroup_columns
from decursus.encoding.cells import as_numbers
from decursus.errors import InputError
from decursus.evaluation.splits import Splits
from decursus.notices import notice
from decursus.stay.data.admissions import ReadAdmissions, kept_columns, read_admissions
from decursus.stay.data.export import Export, require_long_follow_up
from decursus.stay.data.lengths import days_per_unit, days_until
from decursus.stay.data.row_order import row_hashes, stay_order
from decursus.stay.data.stays import Stays
from decursus.study.schema import Selection, StayStudy
from decursus.tables.text import fold_name

DEFAULT_SHARE = 0.25
_MOST_PERIODS = 120


@dataclass(frozen=True)
class TrainingStays:
    """What a fit may learn from: these rows' outcomes as known at the time, without the columns that leak."""

    stays: Stays
    targets: pl.DataFrame
    screening: Screening


@dataclass(frozen=True)
class StayData:
    study: StayStudy  # with every default filled in, and columns spelt as in the table
    admissions: ReadAdmissions
    splits: Splits
    known: Stays  # the stays as training may see them
    known_export: Export  # how those were cut
    targets: pl.DataFrame  # the columns under `targets`, except the length of stay itself
    subgroups: dict[str, Array]

    @cached_property
    def fingerprint(self) -> str:
        stays = self.admissions.stays
        outcome = map(pl.Series, "dxcp", (stays.days, stays.died, stays.discharged, stays.patients))
        added = [column for column in stays.columns if column.name in self.admissions.added]
        hashes = self.admissions.hashes + row_hashes([*outcome, *self.targets, *added])
        return sha256(hashes.tobytes()).hexdigest()

    @cached_property
    def final(self) -> TrainingStays:
        """For the model that is saved."""
        return self.training(self.splits.final)

    @property
    def left_out(self) -> dict[str, str]:
        """In the table's order, each column that the saved model may not use, and why."""
        reasons = self.admissions.left_out | self.admissions.calendar.left_out | self.final.screening.left_out
        return {name: reasons[name] for name in self.admissions.table.columns if name in reasons}

    def training(self, rows: Ints) -> TrainingStays:
        # Ordered again, so that nothing held out or not yet known has a say even in how ties fall.
        known = self.known.select([]).take(rows)
        rows = rows[
            stay_order(
                self.admissions.hashes[rows], known.days, known.discharged, known.died, [known.patients]
            )
        ]
        stays, study, admitted = self.known.take(rows), self.study, self.admissions.admitted
        stays = self.known_export.corrected(stays, self.admissions.starts[rows])
        if not stays.discharged.any():
            raise InputError(
                f"There are no events to learn from: none of the {len(stays):,} training stays ended in "
                "discharge. Give more admissions, or change [validation]."
            )
        keep = {*kept_columns(self.admissions.table, study), *study.selection.force}
        admitted = None if admitted is None else admitted.gather(rows)
        calendar = self.admissions.calendar
        added = self.admissions.added
        chosen = {*added.chosen(self.admissions.places[rows]), *study.selection.force}
        unchosen = [name for name in stays.columns.columns if name in added and name not in chosen]
        as_read = stays.columns.drop(*unchosen, *(part.name for part in calendar.parts))
        screening = screen_columns(as_read, stays.days, stays.discharged, stays.died, admitted, keep)
        suspects = screening.suspects
        inherited = {part.name: suspects[part.date] for part in calendar.parts if part.date in suspects}
        screening = replace(screening, suspects=suspects | inherited)
        names = [name for name in as_read.columns if name not in screening.left_out | calendar.left_out]
        usable = stays.select(
            names + [part.name for part in calendar.parts if part.date not in screening.left_out]
        )
        targets = [
            self.targets[name].gather(rows) if name in self.targets else pl.Series(name, stays.days)
            for name in study.selection.targets
        ]
        return TrainingStays(usable, pl.DataFrame(targets), screening)


def prepare(study: StayStudy) -> StayData:
    admissions = read_admissions(study)
    study, stays, validation = admissions.study, admissions.stays, study.validation
    validation = settle_validation(validation, stays.patients, stays.discharged, DEFAULT_SHARE)
    values, export = admissions.admitted, admissions.export
    if validation.column is not None:
        read = admissions.table.times if validation.after is not None else admissions.table.categories
        values = read(validation.column).gather(admissions.places)
    if validation.leave_out is not None:
        values = admissions.levels(validation.leave_out)
    is_dated = validation.after is not None and values is not None and values.dtype.is_temporal()
    if is_dated and np.isfinite(export.discharges[1]):  # it is cut by discharge, at a known date
        admissions, splits, export = _split_by_discharge(admissions)
        known = admissions.stays
    else:
        splits = make_splits(validation, stays.patients, stays.discharged, values)
        known = stays
        if validation.after is not None and values is not None:
            known = _known_at_split(study, admissions, values)
        if export.kind is not None:
            require_long_follow_up(known.select([]).take(splits.final), admissions.starts[splits.final])

    admissions = _with_added_columns(admissions, splits)
    known = replace(known, columns=admissions.stays.columns)
    length = _name_of_length(study, admissions)
    selection = _spelt_as_in_table(study.selection, admissions, length)
    targets = pl.DataFrame([admissions.column(name) for name in selection.targets if name != length])
    study = study.model_copy(update={"validation": validation, "selection": selection})
    data = StayData(study, admissions, splits, known, export, targets, subgroups_of(study, admissions))
    date_of = {part.name: part.date for part in admissions.calendar.parts}
    for name in selection.force:
        screened = data.final.screening.left_out.get(date_of.get(name, name))
        if reason := screened or admissions.calendar.left_out.get(name):
            raise InputError(f"`force` lists `{name}`, which cannot be used in the training rows. {reason}")
    return data


def _with_added_columns(admissions: ReadAdmissions, splits: Splits) -> ReadAdmissions:
    """Every column of the history or the codes that the saved model, or a fold's, may use."""
    stays, added, places = admissions.stays, admissions.added, admissions.places
    parts = [splits.final, *map(splits.train, range(splits.count))]
    names = dict.fromkeys(name for rows in parts for name in added.chosen(places[rows]))
    columns = stays.columns.with_columns(added.column(name).gather(places) for name in names)
    return replace(admissions, stays=replace(stays, columns=columns))


def _split_by_discharge(admissions: ReadAdmissions) -> tuple[ReadAdmissions, Splits, Export]:
    """The stays with new weights, their split, and how the training ones are cut.

    Split by admission, the held-out stays of an export of discharges would be the shortest.
    """
    stays, starts, validation = admissions.stays.select([]), admissions.starts, admissions.study.validation
    cutoff = cutoff_of(validation)
    ends = pl.Series(np.round((starts + stays.days) * 86_400e3), nan_to_null=True).cast(pl.Int64)
    ends = ends.cast(pl.Datetime("ms"))  # on the hospital's own clock, as `starts` are
    if isinstance(cutoff, datetime):
        cutoff = cutoff.replace(tzinfo=None)
    splits = make_splits(
        validation.model_copy(update={"after": cutoff}), stays.patients, stays.discharged, ends
    )
    notice("The export is cut by discharge, so `after` holds out the stays that ended on or after it.")
    earlier, later = admissions.export.split_at(as_numbers(pl.Series([cutoff]))[0])
    weights = np.ones(len(stays))
    for part, rows in ((earlier, splits.final), (later, splits.held_out)):
        corrected = part.corrected(stays.take(rows), starts[rows])
        part.require_long_enough(corrected, "Set `after` later, so that the training stays cover more time.")
        weights[rows] = corrected.weights
    return replace(admissions, stays=replace(admissions.stays, weights=weights)), splits, earlier


def _known_at_split(study: StayStudy, admissions: ReadAdmissions, values: pl.Series) -> Stays:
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


def subgroups_of(study: StayStudy, admissions: ReadAdmissions) -> dict[str, Array]:
    columns = map(admissions.column, study.validation.subgroups)
    return subgroup_columns(map(admissions.spelling.of_column, columns))


def _name_of_length(study: StayStudy, admissions: ReadAdmissions) -> str:
    if study.outcome.length is not None:
        return admissions.table.find(study.outcome.length)
    return "length of stay" if admissions.table.has("days") else "days"


def _spelt_as_in_table(selection: Selection, admissions: ReadAdmissions, length: str) -> Selection:
    table = admissions.table

    def predictors(names: list[str], key: str) -> list[str]:
        found = list(dict.fromkeys(map(admissions.find, names)))
        for name in found:
            if name in admissions.added and name not in admissions.stays.columns:
                raise InputError(f"`{key}` lists `{name}`, which `history` and [[codes]] do not give.")
            if name in admissions.left_out:
                raise InputError(
                    f"`{key}` lists `{name}`, which is not a predictor. {admissions.left_out[name]}"
                )
        # A date stands for the parts of it that are used.
        parts = admissions.calendar.parts
        return [one for name in found for one in [part.name for part in parts if part.date == name] or [name]]

    def target(name: str) -> str:
        is_length = fold_name(name) == fold_name(length) or (name == "days" and not table.has(name))
        return length if is_length else table.find(name)

    force = predictors(selection.force, "force")
    if selection.max_columns is not None and len(force) > selection.max_columns:
        raise InputError(f"`force` lists {len(force)} columns, more than `max_columns`. Raise `max_columns`.")
    compare = {expert: predictors(names, f"compare.{expert}") for expert, names in selection.compare.items()}
    targets = list(dict.fromkeys(map(target, selection.targets))) or [length]
    return selection.model_copy(update={"force": force, "targets": targets, "compare": compare})
