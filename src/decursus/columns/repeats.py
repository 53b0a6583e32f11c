"""One stay in several rows, as after a join to its diagnoses or with a bill for each month."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from decursus.columns.kinds import is_identifier
from decursus.columns.names import ID, NUMBERED, STAY_ID, names_patient, says
from decursus.errors import InputError
from decursus.notices import notice
from decursus.study.schema import LinkedStays
from decursus.tables.rows import Rows
from decursus.tables.text import first_true, listed

_FEWEST_STAYS, _MOST_ROWS_EACH = 20, 50
_NEARLY_ALL = 0.9


class StayKeys(NamedTuple):
    """The columns that a study names, and by which a stay's rows can be recognised."""

    id: str | None
    patient: str | None
    start: str | None
    ends: Sequence[str | None]  # a date, or a length


def without_copies(table: Rows, keys: StayKeys, settings: LinkedStays) -> Rows:
    """Where a stay's identifier repeats, exact copies of a row count once, and anything else is refused.

    Without an identifier, equal rows are different stays.
    """
    key = [keys.id] if keys.id else next(_repeated_keys(table, keys, settings), None)
    return table if key is None else one_row_each(table, key)


def one_row_each(table: Rows, key: list[str]) -> Rows:
    """For each value of the `key` columns. A row with a blank there is a stay of its own."""
    if any(table.raw(name).n_unique() == table.height for name in key):
        return table
    keys = _texts(table, key)
    filled = keys.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
    if not (repeated := filled & ~_is_first(keys)).any():
        return table
    cells = pl.DataFrame([table.raw(name) for name in table.columns]).drop(pl.selectors.nested())
    copies = repeated & ~_is_first(cells)
    if (row := first_true(repeated & ~copies)) is None:
        notice(f"{copies.sum():,} rows are exact copies of another row of the same stay, which counts once.")
        return table.filter(~copies)
    same = keys.select(pl.all_horizontal(pl.col(one.name) == one[row] for one in keys)).to_series()
    first = first_true(same) or 0
    differing = [column.name for column in cells[[first, row]] if column.n_unique() > 1]
    partition = ", ".join(f'"{name}"' for name in key)
    raise table.fault(
        key[0],
        row,
        f"is also at {table.place(first)}, which differs in {listed(differing, 3)}, so one stay seems to be "
        f"in several rows ({(repeated & ~copies).sum():,} such repeats). Keep one row for each stay, such as "
        f"its last, with `query`: `QUALIFY row_number() OVER (PARTITION BY {partition} ORDER BY ...) = 1`. "
        "If they are different stays, give a column that tells them apart as `id`.",
    )


def _repeated_keys(table: Rows, keys: StayKeys, settings: LinkedStays) -> Iterator[list[str]]:
    """Columns that seem to identify a stay although they repeat, whether or not the study excludes them."""
    course = [table.find(name) for name in (keys.start, *keys.ends) if name and table.has(name)]
    spoken_for = {*course, *table.matching([*settings.categorical, *settings.keep])}
    identifiers = [*_identifiers(table, [name for name in table.columns if name not in spoken_for])]
    named = [c for c in identifiers if says(c.name, STAY_ID) and says(c.name, rf"{ID}|{NUMBERED}|id$")]
    # Beside a stay's own id, an admission's may well repeat: a stay in intensive care is one of several.
    if not any(column.drop_nulls().is_unique().all() for column in named):
        yield from ([column.name] for column in named if column.n_unique() > len(column) / 5)
    for column in identifiers if course else ():
        if _repeats_with(column, table.text(course[0])):
            yield [column.name]
    patients = [keys.patient] if keys.patient else [c.name for c in identifiers if names_patient(c.name)]
    for patient in filter(table.has, patients) if keys.start and table.has(keys.start) else ():
        stays = _texts(table, [patient, *course]).drop_nulls("0")
        if _are_many(len(stays) - stays.n_unique(), table.height):
            yield [table.find(patient), course[0]]


def _repeats_with(identifier: pl.Series, shared: pl.Series) -> bool:
    """Whether its repeats also repeat `shared`, the admission date or the length. A patient's do not."""
    again = identifier.is_not_null() & ~identifier.is_first_distinct()
    alike = int((again & ~_is_first(pl.DataFrame({"id": identifier, "shared": shared}))).sum())
    if not _are_many(alike, len(identifier)) or alike < _NEARLY_ALL * int(again.sum()):
        return False
    # The day or the length in another notation repeats with it too, but has no more values than it.
    is_finer = identifier.n_unique() > shared.n_unique() or shared.str.contains(r":(0[1-9]|[1-5]\d)").any()
    return is_finer and shared.unique_counts().to_numpy().max() < len(shared) / 2


def _identifiers(table: Rows, names: list[str]) -> Iterator[pl.Series]:
    """Each is judged without its repeats, which would hide that it is one."""
    for name in names:
        try:
            sample, is_named = table.raw(name).head(5_000), says(name, STAY_ID) or names_patient(name)
            varies = sample.n_unique() >= max(_FEWEST_STAYS, len(sample) / _MOST_ROWS_EACH)
            if not varies or table.holds_dates(name) or (_has_fractions(table.raw(name)) and not is_named):
                continue
            text = table.text(name)
        except InputError:
            continue  # a repeated name or a nested type, which is reported if the study uses the column
        distinct = text.drop_nulls().unique(maintain_order=True)
        numbers = distinct.cast(pl.Float64, strict=False)
        if is_named or (
            len(distinct) > len(text) / 20 and is_identifier(distinct if numbers.has_nulls() else numbers)
        ):
            yield text


def _has_fractions(cells: pl.Series) -> bool:
    """Whether they are plain amounts, which saves reading them as text."""
    if not (cells.dtype.is_float() or cells.dtype == pl.String):
        return False
    numbers = cells.cast(pl.Float64, strict=False)
    return numbers.null_count() == cells.null_count() and (numbers.fill_nan(None) % 1 > 0).any()


def _are_many(repeats: int, rows: int) -> bool:
    """A few may be typing errors, or a patient who came twice in one day."""
    return repeats >= max(3, 0.02 * rows)


def _texts(table: Rows, names: list[str]) -> pl.DataFrame:
    return pl.DataFrame([table.text(name).alias(str(place)) for place, name in enumerate(names)])


def _is_first(rows: pl.DataFrame) -> pl.Series:
    return rows.select(pl.struct(pl.all()).is_first_distinct()).to_series()
