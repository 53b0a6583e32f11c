"""One [[codes]] table as columns of the stays: what was known of this stay, and of earlier ones."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats, Ints
from decursus.errors import InputError
from decursus.evaluation.privacy import MIN_PATIENTS
from decursus.linked.charlson import COMORBIDITIES, charlson_index
from decursus.linked.code_groups import group_codes, has_charlson
from decursus.linked.history import require_order
from decursus.linked.timeline import DAY, JUST_AFTER, Timeline, latest_before
from decursus.notices import notice
from decursus.study.schema import CodeTable
from decursus.tables.joining import are_few, keys_in, places_of
from decursus.tables.rows import Rows
from decursus.tables.text import listed, shown

CHARLSON, _COUNT, _EARLIER = "Charlson index", "Count of codes", " (earlier)"
_FEWEST_TO_JUDGE = 20  # new stays and their codes; fewer may miss each other by chance


def looks_back(column: str) -> bool:
    """Whether this column of codes draws on earlier stays."""
    return column.endswith((_EARLIER, CHARLSON))


class StayCodes:
    """Codes are kept as a list, and a column is made only when it is asked for."""

    def __init__(
        self, rows: Rows, table: CodeTable, stays: Timeline, lead: Floats | float, is_fitted: bool
    ) -> None:
        """`lead` is the time from each stay's start to its first prediction."""
        self._table, self._stays = table, stays
        places, groups = group_codes(rows, table)
        self._has_charlson = has_charlson(rows)
        self._numbers = {name: at for at, name in enumerate(sorted({name for own in groups for name in own}))}
        times = _times(rows, table, stays, is_fitted).with_columns(place=places).filter(pl.col("place") >= 0)
        pairs = [(place, self._numbers[name]) for place, own in enumerate(groups) for name in own]
        by_place = pl.DataFrame(pairs, {"place": pl.Int32, "group": pl.Int32}, orient="row")
        codes = times.join(by_place, on="place")
        deadline = np.append(stays.start + lead, np.nan)[codes["stay"].to_numpy()]
        own = codes.filter(codes["for_own"].to_numpy() <= deadline).select("group", "stay").unique()
        first = codes.filter(pl.col("for_later").is_finite()).group_by("group", "patient")
        self._own = own.sort("group")
        self._first = first.agg(pl.col("for_later").min()).sort("group")

    def column(self, name: str) -> Floats:
        name = name.removeprefix(f"{self._table.name}: ")
        if name == CHARLSON:
            return charlson_index(lambda group: self._in_this_stay(group) | self._in_earlier(group))
        if name == _COUNT:
            stays = self._codes_of(self._own)["stay"].to_numpy()
            return np.bincount(stays, minlength=self._stays.rows.height).astype(np.float64)
        if name == _COUNT + _EARLIER:
            return self._count_in_earlier()
        if name.endswith(_EARLIER):
            return self._in_earlier(name.removesuffix(_EARLIER)).astype(np.float64)
        return self._in_this_stay(name).astype(np.float64)

    def chosen(self, training: Ints) -> list[str]:
        """The flags that most of these rows' patients have, and that at least ten do, and the counts."""
        stays = pl.DataFrame(
            {"stay": training, "patient": self._stays.patients[training]},
            {"stay": pl.Int64, "patient": pl.Int64},
        )
        own = self._own.join(stays, on="stay").unique(["group", "patient"])
        last = stays.with_columns(last=self._stays.admitted[training]).group_by("patient").max()
        earlier = self._first.join(last, on="patient").filter(
            pl.col("last").is_not_nan(), pl.col("for_later") <= pl.col("last")
        )
        counted = sorted([*self._counts(own, ""), *self._counts(earlier, _EARLIER)])
        names = sorted(name for _, name in counted[: self._table.max_flags])
        if len(counted) > len(names):
            notice(
                f"Only the {len(names):,} commonest codes of {shown(self._table.name)} have a flag each. The "
                "others count only in its totals. For more flags, raise `max_flags`."
            )
        # Without a count, a patient with many rare codes would look like one with none.
        totals = [CHARLSON] if self._has_charlson else []
        for codes, ending in ((own, ""), (earlier, _EARLIER)):
            varies = self._codes_of(codes)["group"].n_unique() > 1  # else it would only repeat one flag
            if varies and codes["patient"].n_unique() >= MIN_PATIENTS:
                totals.append(_COUNT + ending)
        return [f"{self._table.name}: {name}" for name in totals + names]

    def _codes_of(self, by_group: pl.DataFrame) -> pl.DataFrame:
        """Without the comorbidities, each of which repeats a code."""
        names = [one.name for one in COMORBIDITIES if self._has_charlson and one.name in self._numbers]
        return by_group.filter(~pl.col("group").is_in([self._numbers[name] for name in names]))

    def _count_in_earlier(self) -> Floats:
        """Each code is counted once, from when it was first known."""
        codes = self._codes_of(self._first).sort("for_later")
        codes = codes.select("patient", "for_later", so_far=pl.int_range(1, pl.len() + 1).over("patient"))
        stays = pl.DataFrame(
            {"patient": self._stays.patients, "admitted": self._stays.admitted},
            {"patient": codes["patient"].dtype, "admitted": pl.Float64},
        )
        dated = stays.with_row_index().filter(pl.col("admitted").is_not_nan()).sort("admitted")
        found = dated.join_asof(
            codes, left_on="admitted", right_on="for_later", by="patient", check_sortedness=False
        )
        counts = np.zeros(stays.height)
        counts[found["index"].to_numpy()] = found["so_far"].fill_null(0).to_numpy()
        return counts

    def _counts(self, patients: pl.DataFrame, ending: str) -> Iterator[tuple[int, str]]:
        counts = np.bincount(patients["group"].to_numpy(), minlength=len(self._numbers))
        return (
            (-counts[at], name + ending) for name, at in self._numbers.items() if counts[at] >= MIN_PATIENTS
        )

    def _in_this_stay(self, group: str) -> Flags:
        has = np.zeros(self._stays.rows.height, bool)
        has[self._of(self._own, group)["stay"].to_numpy()] = True
        return has

    def _in_earlier(self, group: str) -> Flags:
        own, first = self._of(self._first, group), np.full(self._patient_count, np.inf)
        first[own["patient"].to_numpy()] = own["for_later"].to_numpy()
        return first[self._stays.patients] <= self._stays.admitted

    @cached_property
    def _patient_count(self) -> int:
        return int(self._stays.patients.max(initial=0)) + 1

    def _of(self, by_group: pl.DataFrame, group: str) -> pl.DataFrame:
        number = self._numbers.get(group, -1)
        first, after = np.searchsorted(by_group["group"].to_numpy(), [number, number + 1])
        return by_group[int(first) : int(after)]


def _times(rows: Rows, table: CodeTable, stays: Timeline, is_fitted: bool) -> pl.DataFrame:
    """Each code's stay (or -1) and patient, and from when it is known: to that stay, and to later ones."""
    stay, patient = _owners(rows, table, stays, is_fitted)

    def of_stay(values: Floats) -> Floats:
        return np.append(values, np.nan)[stay]

    is_ordered = stays.columns.patient is not None and stays.columns.start is not None
    for_later = of_stay(stays.over) if is_ordered else np.full(len(stay), np.nan)
    if table.time is not None:
        for_own = _recorded(rows, table.time, stays, stay)
        for_later = np.where(stay < 0, for_own + JUST_AFTER, np.maximum(for_later, for_own))
        if table.patient is not None:
            during = latest_before(stays.patients, stays.admitted, patient, for_own)[1]
            stay = np.where(stay < 0, during, stay)
    elif table.known == "at admission" or stays.columns.starts_at_discharge:
        for_own = np.full(len(stay), -np.inf)
    else:
        require_order(stays, f'`known = "at discharge"` for {shown(table.name)}')
        for_own = np.full(len(stay), np.nan)
    times = {"stay": stay, "patient": patient, "for_own": for_own, "for_later": for_later}
    return pl.DataFrame(times).with_columns(pl.when(pl.col("patient") > 0).then("for_later"))


def _recorded(rows: Rows, column: str, stays: Timeline, stay: Ints) -> Floats:
    times, source = rows.times(column), f"Column {shown(column)} of {rows.name}"
    if times.has_nulls():
        notice(f"{times.null_count():,} codes in {rows.name} have no time, and are left out.")
    values, zero = stays.in_milliseconds(times, source), stays.counted_from(times, source)
    if zero is not None:
        return values + np.append(zero, np.nan)[stay]
    if not times.dtype.is_temporal():
        return values
    # A date alone may mean any time of that day.
    is_date = (times.dt.replace_time_zone(None).dt.epoch("ms") % DAY == 0).fill_null(False).to_numpy()
    return values + is_date * (DAY - 1)


def _stay_ids(stays: Timeline, table: CodeTable, column: str) -> pl.Series:
    """Stays and patients are often both numbered from 1, so a wrong tie would go unnoticed."""
    ids = stays.rows.ids(stays.columns.id or column, unique=True)
    if stays.rows.has(column) and not keys_in(stays.rows, [column]).equals(ids):
        raise InputError(
            f"The `id` of {shown(table.name)} is {shown(column)}, but the stays' own is "
            f"{shown(stays.columns.id)}. Name the codes' column with that, or give `patient` and `time`."
        )
    return ids


def _owners(rows: Rows, table: CodeTable, stays: Timeline, is_fitted: bool) -> tuple[Ints, Ints]:
    """Each code's stay, or -1, and its patient's number, or 0."""
    stay, patient = np.full(rows.height, -1), np.zeros(rows.height, np.int64)
    if table.id is not None:
        theirs, ours = keys_in(rows, [table.id]), _stay_ids(stays, table, table.id)
        stay = places_of(theirs, ours).cast(pl.Int64).fill_null(-1).to_numpy()
        patient = np.append(stays.patients, 0)[stay]
    if table.patient is not None and table.time is not None:
        require_order(stays, f"`patient` for {shown(table.name)}")
        assert stays.patient_keys is not None
        firsts = stays.patient_keys.is_first_distinct()
        theirs, ours = keys_in(rows, [table.patient]), stays.patient_keys.filter(firsts)
        places = places_of(theirs, ours).cast(pl.Int64).fill_null(-1).to_numpy()
        patient = np.where(stay < 0, np.append(stays.patients[firsts.to_numpy()], 0)[places], patient)
    their_count, matched = theirs.drop_nulls().n_unique(), theirs.filter(patient > 0).n_unique()
    if is_fitted:
        too_few = not matched and min(their_count, len(ours)) >= _FEWEST_TO_JUDGE
    else:
        too_few = are_few(matched, their_count) and are_few(matched, len(ours))
    if too_few:
        raise InputError(
            f"Only {matched:,} of the {their_count:,} ids in {rows.name} match those of {stays.rows.name}. "
            f"The former has {listed(theirs.drop_nulls().unique().sort()[:3].to_list())}, and the latter "
            f"{listed(ours.drop_nulls().sort()[:3].to_list())}. Write the ids alike in both, or name other "
            "columns."
        )
    if strangers := int((patient == 0).sum()):
        notice(f"{strangers:,} codes in {rows.name} belong to nobody in {stays.rows.name}, and are left out.")
    return stay, patient
