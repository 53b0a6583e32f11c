"""A table whose columns are typed one at a time, as the study uses them. The others are never parsed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from decursus import limits
from decursus.arrays import Flags, Floats, Ints
from decursus.errors import AmbiguousInput, InputError
from decursus.notices import notice, warn
from decursus.study.durations import HOURS_PER
from decursus.study.schema import Table
from decursus.tables.factorizing import Factorized, factorized, on_all_cores
from decursus.tables.formats import ColumnFormat, Formats, ValueKind
from decursus.tables.headings import Headings, is_named
from decursus.tables.parsing import dates
from decursus.tables.parsing.ids import read_ids
from decursus.tables.parsing.numbers import finite, mostly_numbers, read_numbers
from decursus.tables.parsing.zones import in_local_zone
from decursus.tables.sources.cells import Cells
from decursus.tables.sources.stacking import stacked
from decursus.tables.text import (
    NO_VALUE,
    CellFault,
    as_text,
    blanked,
    first_true,
    fold,
    fold_name,
    folded,
    listed,
    same_flags,
    shown,
    spread,
    trimmed,
)
from decursus.tables.values.amounts import Amounts, Variable
from decursus.tables.values.flags import learn_yes_no, respellings
from decursus.tables.values.lengths import written_lengths
from decursus.tables.values.placeholder_dates import WRITTEN_PLACEHOLDER, are_placeholders, first_without_date
from decursus.tables.values.tally import Change, Tally, TallyLine
from decursus.tables.values.unit_columns import holds_units, unit_column_names

_IF_NO_VALUE = "Correct it, or list it under `missing` if it means no value."
_STRAY = (Change.NOT_A_NUMBER, Change.NOT_A_DATE)
_HOUR = 3_600 * 10**6  # in microseconds


class Results(NamedTuple):
    """The cells of a long table's column of values."""

    numbers: pl.Series
    words: pl.Series  # the folded text of the other cells
    faults: dict[str, InputError]  # by folded variable: what must stop the run if the model uses it


class Lengths(NamedTuple):
    days: Floats  # NaN for a blank
    open_ended: Flags  # the stay lasted at least so long, as with `120 +`


class TooManyLevels(InputError):
    """Most likely an id or free text, which a caller may prefer to leave out."""


class Rows(Headings):
    def __init__(
        self, name: str, files: Sequence[Cells], table: Table, formats: Formats, time_unit: str | None = None
    ) -> None:
        """`time_unit` is that in which `times` gives typed durations. It is hours if there is none."""
        self._frame, self._typed_numbers = stacked(name, files)
        super().__init__(name, self._frame.columns, (one for file in files for one in file.repeated))
        self.formats, self._table, self._time_unit = formats, table, time_unit
        self.tally = Tally()
        if encodings := sorted({file.encoding for file in files if file.encoding}):
            self.tally.encodings[name] = " and ".join(encodings)
        self.doubt_points = any(file.doubt_points for file in files)
        self._lines = [(file.name, file.lines) for file in files]
        self._kept: pl.Series | None = None  # after `filter`, each row's position among all
        self._missing = [" ".join(word.lower().split()) for word in table.missing]

    @property
    def height(self) -> int:
        return self._frame.height

    def raw(self, column: str) -> pl.Series:
        """The cells as the source gave them."""
        return self._frame.get_column(column if column in self._frame else self.find(column))

    def number_cells(self, column: str) -> pl.Series | None:
        """For a column of text, the exact value of each cell that the source holds as a number."""
        if self._typed_numbers is None:
            return None
        return self._typed_numbers.get_column(self.raw(column).name, default=None)

    def place(self, row: int) -> str:
        row = int(row) if self._kept is None else self._kept[int(row)]
        for source, lines in self._lines:
            if row < len(lines):
                return f"{source}, row {lines[row]}"
            row -= len(lines)
        raise IndexError(row)

    def fault(self, column: str, row: int, problem: str) -> InputError:
        cells = self.raw(column)
        cell = cells[int(row)]
        what = "a blank" if cell is None or not str(cell).strip() else shown(cell)
        return InputError(f"{self.place(row)}, column {shown(cells.name)}: {what} {problem}")

    def filter(self, keep: pl.Series) -> Self:
        return self.take(keep.arg_true())

    def take(self, rows: pl.Series) -> Self:
        """These rows, which keep their places in messages, and share the table's formats and tally."""
        part = copy(self)
        part._frame = self._frame[rows]
        part._kept = rows if self._kept is None else self._kept.gather(rows)
        part._typed_numbers = None if self._typed_numbers is None else self._typed_numbers[rows]
        return part

    def aside(self, rows: pl.Series) -> Self:
        """These rows, to be read without any effect on the table's formats or tally."""
        part = self.take(rows)
        part.formats, part.tally = {}, Tally()
        return part

    def with_columns(self, replacements: dict[str, list[pl.Series]]) -> Self:
        """Each named column gives way to its replacements."""
        part = copy(self)
        part._frame = pl.DataFrame([one for old in self._frame for one in replacements.get(old.name, [old])])
        Headings.__init__(part, self.name, part._frame.columns, self._repeated)
        return part

    def text(self, column: str) -> pl.Series:
        """The cells without padding, null where they say that there is no value."""
        return self._cleaned(self._cells_of(column))

    def categories(self, column: str) -> pl.Series:
        return self._within_level_limit(folded(self.text(column)))

    def names(self, column: str) -> pl.Series:
        """Names of variables, as written. Only a blank is missing here: `NA` is sodium."""
        names = self.factorized_names(column)
        return names.by_cell(names.distinct)

    def factorized_names(self, column: str) -> Factorized:
        """`names`, each once. A long table repeats a few, so only those are cleaned."""
        written = factorized(as_text(self._cells_of(column)))
        clean = self._cleaned(written.distinct, no_value=("",))
        if not clean.equals(written.distinct):
            names = factorized(clean)
            written = names._replace(places=np.append(names.places, np.int32(-1))[written.places])
        self._within_level_limit(written.distinct)
        return written

    def spellings(self, column: str) -> dict[str, str]:
        """For each category, the way it is most often written."""
        counts = self.text(column).drop_nulls().rename("cell").value_counts().sort("count", "cell")
        return {fold(cell): " ".join(cell.split()) for cell in counts["cell"]}

    def among(self, column: str, values: Sequence[str], key: str | None = None) -> pl.Series:
        """Whether each cell is one of `values`. If they are the study's `key`, some row must match."""
        wanted = {_code(fold(value)) for value in values}
        categories = self.categories(column)
        found = categories.is_in([one for one in categories.drop_nulls().unique() if _code(one) in wanted])
        if key is not None and values and not found.any():
            raise InputError(
                f"`{key}` lists {listed(values)}, which no row of {self.name} has in column "
                f"{shown(self.find(column))}. It holds {listed(sorted(self.spellings(column).values()))}."
            )
        return found

    def flags(self, column: str) -> pl.Series:
        categories = self.categories(column)
        meanings = dict.fromkeys(same_flags("yes"), True) | dict.fromkeys(same_flags("no"), False)
        flags = categories.replace_strict(meanings, default=None, return_dtype=pl.Boolean)
        if (row := first_true(flags.is_null() & categories.is_not_null())) is not None:
            found = listed(sorted(self.spellings(column).values()))
            raise self.fault(
                column, row, f"is not 0 or 1. Of {found}, list under `event` what means the event."
            )
        return flags

    def numbers(self, column: str, lenient: bool = False) -> pl.Series:
        """`lenient` is for a predictor: see `Amounts`. Stray text then counts as missing."""
        if lenient:
            return self._settled(column, self._amounts(column))
        values, text = self.plain_numbers(column, lenient=False)
        self._refuse_stray(column, values, text, "number")
        return values

    def plain_numbers(self, column: str, lenient: bool) -> tuple[pl.Series, pl.Series | None]:
        """The numbers as written, and the text that they were read from, if any. `lenient` reads `<0.5`."""
        cells, text = self._cells_of(column), None
        if cells.dtype.is_numeric():
            values = finite(cells.cast(pl.Float64))
            if not lenient and (row := first_true(cells.cast(pl.Float64).is_infinite())) is not None:
                raise self.fault(column, row, "is not a finite number. Correct it, or leave it blank.")
        else:
            text, typed = self.text(column), self.number_cells(column)
            untyped = text if typed is None else blanked(text, typed.is_not_null())
            values = self._read_numbers(column, untyped, lenient)
            if typed is not None:
                values = values.fill_null(blanked(finite(typed), text.is_null()))
        if self._missing:
            is_listed = values.is_in(self._missing_numbers())
            values, text = blanked(values, is_listed), None if text is None else blanked(text, is_listed)
        return values, text

    def results(self, column: str, variables: Factorized | None = None) -> Results:
        """A column that mixes `variables`, each read by its own format."""
        if variables is None:
            variables = Factorized(np.zeros(self.height, np.int32), pl.Series([self.find(column)]))
        # Spellings of one name are one variable.
        names = {fold_name(name): name for name in variables.distinct.sort(descending=True)}
        index = {key: at for at, key in enumerate(names)}
        places = np.array([*(index[fold_name(name)] for name in variables.distinct), -1], np.int32)
        for key in names:
            self.formats.setdefault(key, ColumnFormat(is_variable=True))
        described = [self._variable(name, keeps_words=True) for name in names.values()]
        amounts = self._amounts(column, places[variables.places], described)
        amounts.settle()
        self._count_changes(column, amounts)
        faults = {
            key: self._error(column, amounts.faults[at]) for key, at in index.items() if at in amounts.faults
        }
        return Results(amounts.numbers, amounts.words, faults)

    def lengths(self, column: str, days_per_unit: float) -> Lengths:
        """Of stays. A plain number counts in the study's unit; a typed duration, or `5 days`, in its own."""
        if (hours := self._hours(column)) is not None:
            return Lengths(hours.to_numpy() / 24, np.zeros(self.height, bool))
        values, text = self.plain_numbers(column, lenient=False)
        days, open_ended = values * days_per_unit, np.zeros(self.height, bool)
        if text is not None and values.count() < text.count():
            written = written_lengths(blanked(text, values.is_not_null()), days_per_unit)
            days = days.fill_null(self._read_numbers(column, written["number"], False) * written["days_each"])
            open_ended = written["open_ended"].to_numpy()
            self._refuse_stray(column, days, text, "number")
            self._count(column, Change.OPEN_ENDED, np.flatnonzero(open_ended))
        return Lengths(days.to_numpy(), open_ended)

    def ids(self, column: str, unique: bool = False, may_be_blank: bool = False) -> pl.Series:
        cells = self._cells_of(column)
        with self._reading(column) as known:
            ids = read_ids(cells, may_be_merged=not unique, may_be_blank=may_be_blank, known=known)
        if unique and len(ids) > 1 and (row := first_true(~ids.is_first_distinct())) is not None:
            first = self.place(first_true(ids == ids[row]) or 0)
            raise self.fault(
                column, row, f"is also at {first}. Keep one row for each id; `query` can do that."
            )
        return ids

    def times(self, column: str) -> pl.Series:
        """Dates, in their own time zone if they have one, or plain numbers. A placeholder date is null."""
        known = self._format(column)
        if (hours := self._hours(column)) is not None:
            known.durations = True
            if self._time_unit == "visits":
                raise self.fault(column, 0, "is a span of time, but `time_unit` is visits. Remove that.")
            return hours / HOURS_PER[self._time_unit or "hours"]
        if self.holds_dates(column):
            return self._dates(column, lenient=False)
        values, text = self.plain_numbers(column, lenient=False)
        self._refuse_stray(column, values, text, "date or a number")
        is_plain = known.plain_times or self._table.date_format == dates.NOT_DATES
        if is_plain or (dates.spreadsheet_dates(values) is None and not known.day_numbers):
            known.plain_times = is_plain or values.count() > 0
            return values
        known.day_numbers = True
        notice(
            f"{self.name}: {shown(values.name)} holds a spreadsheet's day numbers, which are read as dates. "
            f'If they are plain times, set `date_format = "{dates.NOT_DATES}"`.'
        )
        return self._from_day_numbers(column, values, lenient=False)

    def predictor(
        self, column: str, categorical: bool = False, are_codes: Callable[[pl.Series], bool] | None = None
    ) -> pl.Series:
        """Numbers, dates or categories: what an earlier reading found, or else what the cells look like.

        `are_codes` may rule that cells which look like numbers are categories.
        """
        known = self._format(column)
        kind: ValueKind | None = "category" if categorical else known.kind
        if kind in (None, "date") and (days := self._day_numbers(column, kind)) is not None:
            kind, values = "date", self._from_day_numbers(column, days, lenient=True)
        elif kind == "date" or (kind is None and self.holds_dates(column)):
            kind, values = "date", self._dates(column, lenient=True)
        elif kind == "number":
            values = self.numbers(column, lenient=True)
        elif kind is None and (amounts := self._if_amounts(column, are_codes)) is not None:
            kind, values = "number", self._settled(column, amounts)
        else:
            kind, values = "category", self._levels(column)
        if values.count():
            known.kind = kind
        return values

    def holds_dates(self, column: str) -> bool:
        cells = self._cells_of(column)
        if cells.dtype.is_numeric() and not cells.is_between(1e6, 1e14).any():
            return False
        if dates.is_date(cells):
            return True
        sample = self._cleaned(spread(cells, 100))
        sample = sample.drop_nulls() if sample.count() else spread(self.text(column))
        return dates.look_like_dates(sample, self._date_format)

    def _cells_of(self, column: str) -> pl.Series:
        cells = self.raw(self.find(column))
        if isinstance(cells.dtype, pl.String | pl.Float64 | pl.Int64 | pl.Datetime):
            return cells
        if cells.dtype.is_nested() or cells.dtype.base_type() in (pl.Object, pl.Binary):
            raise InputError(
                f"Column {shown(cells.name)} of {self.name} has the type {cells.dtype.base_type()}. "
                "Give it as numbers, text or dates, or exclude it."
            )
        if (hours := self._hours(column)) is not None:
            return hours / 24
        if isinstance(cells.dtype, pl.Decimal):
            return cells.cast(pl.Float64 if cells.dtype.scale else pl.String)
        return cells if cells.dtype.is_numeric() or dates.is_date(cells) else cells.cast(pl.String)

    def _cleaned(self, cells: pl.Series, no_value: Sequence[str] = NO_VALUE) -> pl.Series:
        text = trimmed(as_text(cells), no_value)
        if not self._missing:
            return text
        # A typed number or date is written out in full.
        endings = ("", ".0", " 00:00:00", " 00:00:00.000", " 00:00:00.000000", " 00:00:00.000000000")
        words = [word + ending for word in self._missing for ending in endings]
        plain = on_all_cores(text, lambda cell: cell.str.to_lowercase().str.replace_all(r"\s\s+", " "))
        return blanked(text, plain.is_in(words))

    def _within_level_limit(self, levels: pl.Series) -> pl.Series:
        if len(levels) > limits.MAX_LEVELS and levels.drop_nulls().n_unique() > limits.MAX_LEVELS:
            raise TooManyLevels(
                f"Column {shown(levels.name)} of {self.name} has over {limits.MAX_LEVELS:,} different "
                "values, the limit for a category. If it is an id or free text, exclude it."
            )
        return levels

    def _format(self, column: str) -> ColumnFormat:
        known = self.formats.setdefault(fold_name(column), ColumnFormat())
        known.is_variable = False
        return known

    @contextmanager
    def _reading(self, column: str) -> Iterator[ColumnFormat]:
        try:
            yield self._format(column)
        except CellFault as fault:
            raise self._error(column, fault) from None

    def _error(self, column: str, fault: CellFault) -> InputError:
        error = self.fault(column, fault.row, fault.problem)
        return AmbiguousInput(str(error), fault.setting) if fault.setting else error

    def _read_numbers(self, column: str, text: pl.Series, lenient: bool) -> pl.Series:
        with self._reading(column) as known:
            return read_numbers(
                text,
                lenient=lenient,
                decimal=self._table.decimal,
                doubt_points=self.doubt_points,
                known=known,
            )

    def _missing_numbers(self) -> list[float]:
        return pl.Series(self._missing, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_list()

    def _variable(self, name: str, keeps_words: bool = False) -> Variable:
        as_written = is_named(name, getattr(self._table, "as_written", ()))
        convert: dict[str, dict[str, float]] = getattr(self._table, "convert", {})
        factors = next((own for pattern, own in convert.items() if is_named(name, [pattern])), {})
        return Variable(name, self.formats[fold_name(name)], as_written, keeps_words, factors)

    def _units(self, column: str, variables: Ints | None) -> Factorized | None:
        """Each row's unit, if a column gives it. `variables` numbers those of a long table's rows."""
        known, is_long = self._format(column), variables is not None
        if is_long and (named := getattr(self._table, "unit", None)):
            return self._unit_cells(named)
        if known.unit_column and self.has(known.unit_column):
            return self._unit_cells(known.unit_column)
        excluded = self.matching(getattr(self._table, "exclude", None) or ()) if is_long else []
        for name in filter(self.has, unit_column_names(column, is_long)):
            if self.find(name) not in excluded:
                cells = self._unit_cells(name)
                if holds_units(cells, None if known.is_fitted else variables):
                    known.unit_column = name
                    return cells
        return None

    def _unit_cells(self, column: str) -> Factorized:
        written = factorized(as_text(self._cells_of(column)))
        return written._replace(distinct=self._cleaned(written.distinct))

    def _amounts(
        self,
        column: str,
        places: Ints | None = None,
        variables: Sequence[Variable] = (),
    ) -> Amounts:
        """With no `places`, the column is one variable."""
        units = self._units(column, places)
        if places is None:
            places, variables = np.zeros(self.height, np.int32), [self._variable(self.find(column))]
        amounts = Amounts(*self.plain_numbers(column, lenient=True), places, variables)
        amounts.read_annotated(lambda text: self._read_numbers(column, text, lenient=True), units)
        return amounts

    def _if_amounts(self, column: str, are_codes: Callable[[pl.Series], bool] | None) -> Amounts | None:
        text = None if self._cells_of(column).dtype.is_numeric() else self.text(column)
        if text is not None and len(sample := spread(text)):
            is_wordy = sample.str.contains(r"\d").sum() * 2 < len(sample) < 50
            if is_wordy and not mostly_numbers(text, finite(text.cast(pl.Float64, strict=False))):
                return None
        amounts = self._amounts(column)
        if text is not None and text.count() and not mostly_numbers(text, amounts.numbers):
            return None
        if are_codes is None or self._variable(self.find(column)).as_written:
            return amounts
        return None if are_codes(amounts.numbers.alias(column)) else amounts

    def _settled(self, column: str, amounts: Amounts) -> pl.Series:
        amounts.settle()
        for fault in amounts.faults.values():
            raise self._error(column, fault)
        self._count_changes(column, amounts)
        self._count(column, Change.NOT_A_NUMBER, amounts.word_rows)
        return amounts.numbers

    def _levels(self, column: str) -> pl.Series:
        levels, known = self.categories(column), self._format(column)
        if (
            not known.is_fitted
            and (levels.drop_nulls().head(1).is_in([*same_flags("yes"), *same_flags("no")])).any()
        ):
            learn_yes_no(dict(levels.drop_nulls().rename("level").value_counts().rows()), known)
        if (spellings := respellings(known.yes_no)) and (other := levels.is_in(list(spellings))).any():
            self._count(column, Change.YES_NO, other.arg_true().to_numpy())
            return levels.replace(spellings)
        return levels

    def _hours(self, column: str) -> pl.Series | None:
        """Of a column of typed durations."""
        cells = self.raw(self.find(column))
        return cells.dt.total_microseconds() / _HOUR if isinstance(cells.dtype, pl.Duration) else None

    def _day_numbers(self, column: str, kind: ValueKind | None) -> pl.Series | None:
        """Where a table's times have lost their date format, so has its date of discharge."""
        if not any(known.day_numbers for known in self.formats.values()) or self.holds_dates(column):
            return None
        cells = self._cells_of(column)
        numbers = self.text(column).str.replace(",", ".") if cells.dtype == pl.String else cells
        numbers = finite(numbers.cast(pl.Float64, strict=False))
        return numbers if kind == "date" or dates.spreadsheet_dates(numbers) is not None else None

    def _from_day_numbers(self, column: str, days: pl.Series, lenient: bool) -> pl.Series:
        is_placeholder = days.floor().is_in(dates.PLACEHOLDER_DAYS).fill_null(False)
        return self._checked_dates(
            column, dates.from_day_numbers(days), self.text(column), is_placeholder, lenient
        )

    def _dates(self, column: str, lenient: bool) -> pl.Series:
        cells, lists_dates = self._cells_of(column), any(map(dates.formats_of, self._missing))
        times, text = dates.as_times(cells) if dates.is_date(cells) and not lists_dates else None, None
        with self._reading(column) as known:
            if times is None:
                text = self.text(column)
                times = dates.read_dates(text, date_format=self._date_format, known=known)
                times = dates.in_the_past(times, text) if lenient else times
            times = in_local_zone(times, text, known)
        is_placeholder = are_placeholders(times, known)
        if text is not None and times.count() < text.count():
            is_placeholder |= (
                blanked(text, times.is_not_null()).str.contains(WRITTEN_PLACEHOLDER).fill_null(False)
            )
        times = blanked(times, is_placeholder)
        if not lenient and (row := first_without_date(times)) is not None:
            raise self.fault(
                column, row, "is a time without a date. Put both in one cell, or give plain hours."
            )
        return self._checked_dates(column, times, text, is_placeholder, lenient)

    def _checked_dates(
        self, column: str, times: pl.Series, text: pl.Series | None, is_placeholder: pl.Series, lenient: bool
    ) -> pl.Series:
        self._count(column, Change.PLACEHOLDER_DATE, is_placeholder.arg_true().to_numpy())
        text = None if text is None else blanked(text, is_placeholder)
        if not lenient:
            self._refuse_stray(column, times, text, "date")
        elif text is not None:
            self._count(
                column, Change.NOT_A_DATE, (times.is_null() & text.is_not_null()).arg_true().to_numpy()
            )
        return times

    def _refuse_stray(self, column: str, values: pl.Series, text: pl.Series | None, kind: str) -> None:
        if text is not None and values.count() < text.count():
            row = first_true(values.is_null() & text.is_not_null()) or 0
            hint = " If it is a date, set `date_format`." if "date" in kind else ""
            raise self.fault(column, row, f"is not a {kind}. {_IF_NO_VALUE}{hint}")

    def _count_changes(self, column: str, amounts: Amounts) -> None:
        for change, by_variable in amounts.changes.items():
            self.count(column, change, by_variable)

    def _count(self, column: str, change: Change, rows: Ints) -> None:
        self.count(column, change, {self.find(column): rows} if len(rows) else {})

    def count(self, column: str, change: Change, rows: dict[str, Ints]) -> None:
        """Tallies and tells of these rows, by variable. A notice is shared, so it names only the column."""
        if not rows:
            return
        cells = self.raw(column)
        for name, own in rows.items():
            self.tally.note(TallyLine(name, change, len(own), str(cells[int(own[0])])))
        changed = sum(map(len, rows.values()))
        filled = max(self.text(column).count(), changed) if change in _STRAY else None
        if filled is not None:
            say = warn if changed * 10 > filled else notice
            say(f"{self.name}: {changed:,} of {filled:,} cells in {shown(cells.name)} {change}.")
        elif change != Change.WITH_UNIT:
            codes = {code for name in rows for code in self._codes_among(name, change)}
            hint = f" The codes are {listed([f'{code:g}' for code in sorted(codes)])}." if codes else ""
            notice(f"{self.name}: {changed:,} cells in {shown(cells.name)} {change}.{hint}")

    def _codes_among(self, name: str, change: Change) -> list[float]:
        return self.formats[fold_name(name)].none_codes if change == Change.NONE_CODE else []

    @property
    def _date_format(self) -> str | None:
        return None if self._table.date_format == dates.NOT_DATES else self._table.date_format


def _code(folded: str) -> str:
    """A study's 1 matches a file's `01`, since TOML cannot write a number with a leading zero."""
    return folded.lstrip("0") or "0" if folded.isdigit() else folded
