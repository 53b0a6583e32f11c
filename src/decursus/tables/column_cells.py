"""One column's cells as text or plain numbers, with the means to name a faulty cell and to count changes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from decursus import limits
from decursus.arrays import Ints
from decursus.errors import AmbiguousInput, InputError
from decursus.notices import notice, notice_or_warn
from decursus.study.schema import Table
from decursus.tables.factorizing import on_all_cores, per_distinct
from decursus.tables.formats import ColumnFormat, Formats
from decursus.tables.parsing.dates import is_date
from decursus.tables.parsing.numbers import finite, read_numbers
from decursus.tables.sources.codebook import Codebook
from decursus.tables.text import (
    NO_VALUE,
    CellFault,
    as_text,
    blanked,
    first_true,
    fold_name,
    folded,
    listed,
    shown,
    trimmed,
    within_ranges,
)
from decursus.tables.values.result_words import says_no_result
from decursus.tables.values.tally import Change, Tally, TallyLine

_IF_NO_VALUE = "Correct it, or list it under `missing` if it means no value."
_FEWEST_TO_STOP = 10  # stray cells in new data
_HOUR = 3_600 * 10**6  # in microseconds
_UNDECLARED = ColumnFormat()


class TooManyLevels(InputError):
    """Most likely an id or free text, which a caller may prefer to leave out."""


@dataclass(eq=False)
class ColumnCells:
    raw: pl.Series  # as the source gave them
    typed_numbers: pl.Series | None  # see `Cells`
    table_name: str
    settings: Table
    doubt_points: bool
    place: Callable[[int], str]  # a row's file and number
    formats: Formats  # the whole table's
    tally: Tally
    codebook: Codebook
    date_and_time: "tuple[ColumnCells, ColumnCells] | None" = None  # if it was made of two columns

    def __post_init__(self) -> None:
        if (self.codebook.missing_ranges or self.codebook.missing_words) and not self.known.is_fitted:
            self.known.missing_ranges = self.codebook.missing_ranges
            self.known.missing_words = self.codebook.missing_words

    @property
    def name(self) -> str:
        return self.raw.name

    @property
    def known(self) -> ColumnFormat:
        known = self.formats.setdefault(fold_name(self.name), ColumnFormat())
        known.is_variable = False
        return known

    @cached_property
    def typed(self) -> pl.Series:
        """Text, numbers or dates. A duration is a number of days."""
        cells = self.raw
        if isinstance(cells.dtype, pl.String | pl.Float64 | pl.Int64 | pl.Datetime):
            return cells
        if cells.dtype.is_nested() or cells.dtype.base_type() in (pl.Object, pl.Binary):
            raise InputError(
                f"Column {shown(self.name)} of {self.table_name} has the type {cells.dtype.base_type()}. "
                "Give it as numbers, text or dates, or exclude it."
            )
        if self.hours is not None:
            return self.hours / 24
        if isinstance(cells.dtype, pl.Decimal):
            return cells.cast(pl.Float64 if cells.dtype.scale else pl.String)
        return cells if cells.dtype.is_numeric() or is_date(cells) else cells.cast(pl.String)

    @cached_property
    def hours(self) -> pl.Series | None:
        """If the column holds typed durations."""
        return self.raw.dt.total_microseconds() / _HOUR if isinstance(self.raw.dtype, pl.Duration) else None

    @cached_property
    def missing(self) -> list[str]:
        words = [*self.settings.missing, *self._declared.missing_words]
        return [" ".join(word.lower().split()) for word in words]

    @property
    def _declared(self) -> ColumnFormat:
        return self.formats.get(fold_name(self.name)) or _UNDECLARED

    @cached_property
    def text(self) -> pl.Series:
        """Without padding, and null where a cell says that there is no value."""
        return self.cleaned(self.typed)

    @cached_property
    def clock_text(self) -> pl.Series:
        """As `text`, for times of day, which statistics packages and databases may type as durations."""
        if not isinstance(self.raw.dtype, pl.Duration):
            return self.text
        return self.raw.dt.cast_time_unit("us").cast(pl.Int64).cast(pl.Datetime("us")).cast(pl.String)

    def cleaned(self, cells: pl.Series, no_value: Sequence[str] = NO_VALUE) -> pl.Series:
        text = trimmed(as_text(cells), no_value)
        if ranges := self._declared.missing_ranges:
            text = blanked(text, within_ranges(text.cast(pl.Float64, strict=False), ranges))
        if not self.missing:
            return text
        # A typed number or date is written out in full.
        endings = ("", ".0", " 00:00:00", " 00:00:00.000", " 00:00:00.000000", " 00:00:00.000000000")
        words = [word + ending for word in self.missing for ending in endings]
        lowered = on_all_cores(text, lambda cell: cell.str.to_lowercase().str.replace_all(r"\s\s+", " "))
        return blanked(text, lowered.is_in(words))

    def within_level_limit(self, levels: pl.Series) -> pl.Series:
        if len(levels) > limits.MAX_LEVELS and levels.drop_nulls().n_unique() > limits.MAX_LEVELS:
            raise TooManyLevels(
                f"Column {shown(self.name)} of {self.table_name} has over {limits.MAX_LEVELS:,} different "
                "values, the limit for a category. If it is an id or free text, exclude it."
            )
        return levels

    def plain_numbers(self, lenient: bool) -> tuple[pl.Series, pl.Series | None]:
        """The numbers as written, and the text that they were read from, if any. `lenient` reads `<0.5`."""
        text, typed = None, self.typed_numbers
        if self.typed.dtype.is_numeric():
            values = finite(self.typed.cast(pl.Float64))
            if not lenient and (row := first_true(self.typed.cast(pl.Float64).is_infinite())) is not None:
                raise self.fault(row, "is not a finite number. Correct it, or leave it blank.")
        else:
            text = self.text
            values = self.numbers_in(text if typed is None else blanked(text, typed.is_not_null()), lenient)
            if typed is not None:
                values = values.fill_null(blanked(finite(typed), text.is_null()))
        if self.missing or self._declared.missing_ranges:
            numbers = pl.Series(self.missing).cast(pl.Float64, strict=False).drop_nulls()
            is_listed = values.is_in(numbers.to_list()) | within_ranges(values, self._declared.missing_ranges)
            values, text = blanked(values, is_listed), None if text is None else blanked(text, is_listed)
        return values, text

    def numbers_in(self, text: pl.Series, lenient: bool) -> pl.Series:
        """Reads text, which has a row for each of the column's, by the column's decimal mark."""
        with self.naming_faults():
            decimal, doubt = self.settings.decimal, self.doubt_points
            return read_numbers(text, lenient=lenient, decimal=decimal, doubt_points=doubt, known=self.known)

    def fault(self, row: int, problem: str) -> InputError:
        cell = self.raw[int(row)]
        what = "a blank" if cell is None or not str(cell).strip() else shown(cell)
        return InputError(f"{self.place(row)}, column {shown(self.name)}: {what} {problem}")

    def error(self, fault: CellFault) -> InputError:
        error = self.fault(fault.row, fault.problem)
        return AmbiguousInput(str(error), fault.setting) if fault.setting else error

    @contextmanager
    def naming_faults(self) -> Iterator[None]:
        try:
            yield
        except CellFault as fault:
            raise self.error(fault) from None

    def refuse_stray(self, values: pl.Series, text: pl.Series | None, kind: str, hint: str = "") -> None:
        """Stops at the first cell of `text` that gave no value."""
        if text is not None and values.count() < text.count():
            row = first_true(values.is_null() & text.is_not_null()) or 0
            raise self.fault(row, f"is not a {kind}. {_IF_NO_VALUE}{hint}")

    def count_stray(self, change: Change, rows: Ints) -> None:
        """Cells of a predictor that could not be read. In new data, they must not be most of the column."""
        if not len(rows):
            return
        known, filled = self.known, self.text.count()
        unexpected = rows[
            ~per_distinct(folded(self.text.gather(rows)), _say_no_result).fill_null(True).to_numpy()
        ]
        is_mostly_stray = 2 * len(unexpected) > filled
        if not known.is_fitted:
            known.has_much_stray |= 4 * len(unexpected) > filled
        elif is_mostly_stray and len(unexpected) >= _FEWEST_TO_STOP and not known.has_much_stray:
            raise self.fault(
                unexpected[0], f"cannot be read as in training, like most of the column. {_IF_NO_VALUE}"
            )
        self.tally.note(TallyLine(self.name, change, len(rows), str(self.raw[int(rows[0])])))
        text = f"{self.table_name}: {len(rows):,} of {filled:,} cells in {shown(self.name)} {change}."
        notice_or_warn(text, len(rows), filled)

    def count(self, change: Change, rows: Ints, stand_ins: Sequence[str] = ()) -> None:
        self.count_by_variable(change, {self.name: rows} if len(rows) else {}, stand_ins)

    def count_by_variable(
        self, change: Change, rows: Mapping[str, Ints], stand_ins: Sequence[str] = ()
    ) -> None:
        """Tallies these rows and tells of them.

        A notice may be shared, so it names no variable, and no cells but the `stand_ins` for no value.
        """
        for name, own in rows.items():
            self.tally.note(TallyLine(name, change, len(own), str(self.raw[int(own[0])])))
        if not rows or change == Change.WITH_UNIT:
            return
        if change == Change.NONE_CODE:
            codes = {code for name in rows for code in self.formats[fold_name(name)].none_codes}
            stand_ins = [f"{code:.15g}" for code in sorted(codes)]
        changed = sum(map(len, rows.values()))
        examples = f", such as {listed(stand_ins, 5)}" if stand_ins else ""
        notice(
            f"{self.table_name}: some cells of {shown(self.name)} ({changed:,} in all{examples}) {change}."
        )


def _say_no_result(words: pl.Series) -> pl.Series:
    return pl.Series([says_no_result(word) for word in words], dtype=pl.Boolean)
