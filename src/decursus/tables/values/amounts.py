"""The pass over the results of one column, which may hold one variable or, in a long table, many.

While fitting it learns each variable's format from all its cells. It then reads each cell by that format
alone, so training and new data are read alike.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats, Ints
from decursus.tables.factorizing import Factorized, encoded, factorized
from decursus.tables.formats import ColumnFormat
from decursus.tables.parsing.numbers import BOUND
from decursus.tables.text import CellFault, blanks, folded
from decursus.tables.values import none_codes
from decursus.tables.values.annotations import annotations_of, is_unit
from decursus.tables.values.flags import learn_yes_no, respellings
from decursus.tables.values.result_words import NEGATIVE, TRACE
from decursus.tables.values.tally import Change
from decursus.tables.values.units import (
    PLAIN,
    is_only_unit,
    learn_likely_unit,
    measures,
    read_units,
    unconfirmed,
    usual_unit,
)
from decursus.units.conversion import SAME
from decursus.units.sizes import fold_unit

_MOST_LABELS = 10  # different cells, up to which a variable may be a list of grades or names


class Variable(NamedTuple):
    name: str
    known: ColumnFormat
    as_written: bool = False  # the study says that none of its numbers is a code
    keeps_words: bool = False  # its words can be series of their own, as in a long table
    factors: Mapping[str, float] = {}  # by unit: the study's `convert`


class Amounts:
    """`places` gives each row's variable, or -1. `numbers` are the cells of `text` that are plain numbers."""

    def __init__(
        self, numbers: pl.Series, text: pl.Series | None, places: Ints, variables: Sequence[Variable]
    ) -> None:
        self._name, self._places, self._variables = numbers.name, places, variables
        self._text = blanks(numbers, pl.String) if text is None else text
        self._values = numbers.to_numpy(writable=True)
        self._written = self._values  # before any conversion
        self._assumed: list[tuple[int, str, Ints]] = []
        self._respelt: list[tuple[Ints, str]] = []
        self.changes: dict[Change, dict[str, Ints]] = {}  # the rows of each variable
        self.faults: dict[int, CellFault] = {}  # by variable: what must stop the run if it is used
        has_words = text is not None and text.count() > numbers.count()
        self._is_word = np.isnan(self._values) & self._text.is_not_null().to_numpy() if has_words else None

    @property
    def numbers(self) -> pl.Series:
        return pl.Series(self._name, self._values, nan_to_null=True)

    @property
    def words(self) -> pl.Series:
        """The folded text of the cells that are no number."""
        words = blanks(self._text, pl.String).alias(self._name)
        if len(rows := self.word_rows):
            words = words.scatter(rows, folded(self._text.gather(rows)))
        for rows, word in self._respelt:
            words = words.scatter(rows, word)
        return words

    def read_annotated(
        self, read_numbers: Callable[[pl.Series], pl.Series], units: Factorized | None
    ) -> None:
        """Numbers with a flag, a plus or a unit. `units` is a column that gives each row's."""
        if self._text.count():
            late = (self._text >= "<").arg_true()  # quicker than a search: digits and signs sort before `<`
            bounded = late.filter(self._text.gather(late).str.contains(BOUND)).to_numpy()
            self._note(Change.OPEN_ENDED, bounded[~np.isnan(self._values[bounded])])
        found = self._annotated(read_numbers)
        if found is not None:
            rows = found["row"].to_numpy()
            self._set_numbers(rows, found["value"].to_numpy())
        if found is not None and (own := found.drop_nulls("unit")).height:
            in_cells = own["row"].to_numpy()
            self._convert(_with_cells(units, len(self._values), in_cells, own["unit"]), in_cells)
        elif units is not None:
            self._convert(units, np.empty(0, np.int64))
        if found is not None:
            is_read = ~np.isnan(self._values[rows])
            self._note(Change.FLAGGED, rows[is_read & found["flagged"].to_numpy()])
            self._note(Change.OPEN_ENDED, rows[is_read & found["plus"].to_numpy()])

    def settle(self) -> None:
        """Codes for no value, flags, and the words at the foot of a scale."""
        words = dict(_grouped(self.word_rows, self._places[self.word_rows]))
        for at, rows in self._by_variable.items():
            self._settle_numbers(at, rows, words.get(at, rows[:0]))
        for variable, unit, rows in self._assumed:
            name, known = self._variables[variable][:2]
            floor, ceiling = known.bounds or (-np.inf, np.inf)
            far = rows[(self._values[rows] < floor) | (self._values[rows] > ceiling)]
            if len(far) * 2 >= len(rows):  # a few may be real extremes
                self.faults.setdefault(variable, CellFault(int(far[0]), unconfirmed(unit, name)))
        self._read_words()

    def _annotated(self, read_numbers: Callable[[pl.Series], pl.Series]) -> pl.DataFrame | None:
        if not len(rows := self.word_rows):
            return None
        cells = self._text.gather(rows)
        found = annotations_of(cells).with_columns(row=rows, variable=self._places[rows], cell=cells)
        found = found.filter(pl.col("number").is_not_null(), pl.col("variable") >= 0)
        if not found.height:
            return None
        for (variable,), own in found.filter("is_label").group_by("variable"):
            known = self._variables[variable].known
            if not known.is_fitted:
                known.has_labels |= self._are_labels(variable, own["cell"].unique())
        labelled = [at for at, variable in enumerate(self._variables) if variable.known.has_labels]
        found = found.filter(~pl.col("variable").is_in(labelled))
        # `1.9 L` is a low result, unless the variable's other units are volumes.
        units = found.select("variable", "unit").drop_nulls().unique().rows()
        units += [(at, variable.known.unit) for at, variable in enumerate(self._variables)]
        volumes = [at for at, unit in units if unit and measures(unit, "volume")]
        is_litres = pl.col("may_be_litres") & pl.col("variable").is_in(volumes)
        found = found.with_columns(
            unit=pl.when(is_litres).then(pl.lit("L")).otherwise("unit"),
            flagged=pl.col("flagged") & ~is_litres,
        )
        if not found.height:
            return None
        numbers = read_numbers(blanks(self._text, pl.String).scatter(found["row"], found["number"]))
        return found.with_columns(value=numbers.gather(found["row"])).drop_nulls("value")

    def _are_labels(self, variable: int, labels: pl.Series) -> bool:
        """A dipstick's `1+` and `2+`, or the wards `4H` and `5L`; but not one `5+` among plain counts."""
        plain = self._values[self._rows_of(variable)]
        plain = np.unique(plain[~np.isnan(plain)])
        if labels.str.contains(r"^[1-4]\s*\+$").sum() > 1:
            return True
        is_open_end = len(labels) == 1 and labels[0].endswith("+") and len(plain) > 0
        return len(plain) + len(labels) <= _MOST_LABELS and not is_open_end

    def _convert(self, units: Factorized, in_cells: Ints) -> None:
        # Where a text says that there is no unit, as `unknown` does, the number is plain too.
        written = [unit if unit and fold_unit(unit) else PLAIN for unit in (*units.distinct, None)]
        if not len(rows := self._rows_to_convert(units.places, written, in_cells)):
            return
        unit_places, spellings = encoded(pl.Series(written))
        keys = self._places[rows] * np.int64(len(spellings)) + unit_places[units.places[rows]]
        by_variable: dict[int, dict[str, Ints]] = {}
        for key, own in _grouped(rows, keys):
            by_variable.setdefault(key // len(spellings), {})[spellings[key % len(spellings)]] = own
        self._written = self._values.copy()
        is_in_cell = np.zeros(len(self._values), bool)
        is_in_cell[in_cells] = True
        for at, by_unit in by_variable.items():
            variable = self._variables[at]
            for remark in self._remarks(variable, by_unit, is_in_cell):
                self._set_words(by_unit.pop(remark))
            numbers = {unit: self._values[own] for unit, own in by_unit.items()}
            for unit, found in read_units(variable.name, numbers, variable.known, variable.factors).items():
                own = by_unit[unit]
                if found.conversion is None:
                    self._set_words(own)
                    self.faults.setdefault(at, CellFault(int(own[0]), found.problem))
                    continue
                if found.conversion != SAME:
                    self._values[own] = found.conversion.applied(numbers[unit])
                    self._note(Change.CONVERTED, own)
                elif len(in_cells):
                    self._note(Change.WITH_UNIT, own[is_in_cell[own]])
                if found.is_assumed:
                    self._assumed.append((at, unit, own))

    def _rows_to_convert(self, units: Ints, written: list[str], in_cells: Ints) -> Ints:
        """Most variables come in their usual unit alone, and their rows need not be sorted out."""
        some_unit = np.full(len(self._variables) + 1, -1, units.dtype)
        some_unit[self._places] = units
        is_open = np.zeros(len(some_unit), bool)
        is_open[self._places[some_unit[self._places] != units]] = True
        is_open[self._places[in_cells]] = True
        for at, variable in enumerate(self._variables):
            if not is_open[at] and (
                variable.factors or not is_only_unit(written[some_unit[at]], variable.known)
            ):
                is_open[at] = True
        is_open[-1] = False  # the rows of no variable
        return (
            np.flatnonzero(is_open[self._places] & ~np.isnan(self._values)) if is_open.any() else in_cells[:0]
        )

    @staticmethod
    def _remarks(variable: Variable, by_unit: dict[str, Ints], is_in_cell: Flags) -> list[str]:
        """The words after numbers that are no unit, as in `2 clotted`. One that most cells share is."""
        words = [
            unit for unit, own in by_unit.items() if unit and not is_unit(unit) and is_in_cell[own].all()
        ]
        known, usual = variable.known, variable.known.unit
        if usual is None and not known.is_fitted and len({*map(fold_unit, by_unit)} - {PLAIN}) == 1:
            usual = usual_unit({unit: len(own) for unit, own in by_unit.items()})
        named = {fold_unit(unit) for unit in (usual or PLAIN, *variable.factors)}
        return [word for word in words if fold_unit(word) not in named]

    def _settle_numbers(self, at: int, rows: Ints, word_rows: Ints) -> None:
        variable, values = self._variables[at], self._values.take(rows)
        if (is_huge := np.abs(values) >= none_codes.LARGEST).any():
            self._blank(Change.TOO_LARGE, rows[is_huge])
            values[is_huge] = np.nan
        written = values if self._written is self._values else self._written.take(rows)
        if not variable.known.is_fitted:
            words = folded(self._text.gather(word_rows)).drop_nulls() if len(word_rows) else None
            _learn(variable, *self._in_order(at, rows, written, values), words)
        if not variable.as_written:
            self._blank(Change.NONE_CODE, rows[none_codes.are_codes(written, values, variable.known)])

    def _in_order(self, at: int, rows: Ints, written: Floats, values: Floats) -> tuple[Floats, Floats]:
        """A variable's numbers by size, without blanks or those whose unit is yet to be confirmed."""
        if written is values:
            ordered = np.sort(values)
            ordered = ordered[: np.searchsorted(ordered, np.inf)]
            return ordered, ordered
        is_known = ~np.isnan(values)
        for assumed in (own for other, _, own in self._assumed if other == at):
            is_known &= ~np.isin(rows, assumed)
        order = np.flatnonzero(is_known)[np.argsort(values[is_known])]
        return written[order], values[order]

    def _read_words(self) -> None:
        rows = self.word_rows
        places, words = encoded(folded(self._text.gather(rows))) if len(rows) else (rows, [])
        is_spelt = places >= 0
        keys = self._places[rows[is_spelt]] * np.int64(len(words)) + places[is_spelt]
        for key, own in _grouped(rows[is_spelt], keys):
            known, word = self._variables[key // len(words)].known, words[key % len(words)]
            if word in respellings(known.yes_no):
                self._respell(own, respellings(known.yes_no)[word])
            elif known.trace is not None and word in (*NEGATIVE, *TRACE):
                self._set_numbers(own, known.trace if word in TRACE else 0)
                self._note(Change.TRACE if word in TRACE else Change.NEGATIVE, own)
        for at, variable in enumerate(self._variables):
            if "1" in (spellings := respellings(variable.known.yes_no)):  # training had words
                own = self._rows_of(at)
                for digit in "01":
                    self._respell(own[self._values[own] == int(digit)], spellings[digit])

    def _respell(self, rows: Ints, spelling: str) -> None:
        if len(rows):
            self._note(Change.YES_NO, rows)
            self._set_numbers(rows, int(spelling) if spelling.isdigit() else np.nan)
            self._respelt += [] if spelling.isdigit() else [(rows, spelling)]

    def _set_numbers(self, rows: Ints, values: float | Floats) -> None:
        self._values[rows] = values
        if self._is_word is not None:
            self._is_word[rows] = False

    def _set_words(self, rows: Ints) -> None:
        self._values[rows] = np.nan
        if self._is_word is not None:
            self._is_word[rows] = self._text.gather(rows).is_not_null().to_numpy()

    def _blank(self, change: Change, rows: Ints) -> None:
        self._values[rows] = np.nan
        self._note(change, rows)

    def _note(self, change: Change, rows: Ints) -> None:
        for variable, own in _grouped(rows, self._places[rows]):
            by_variable, name = self.changes.setdefault(change, {}), self._variables[variable].name
            by_variable[name] = np.append(by_variable.get(name, own[:0]), own)

    @property
    def word_rows(self) -> Ints:
        return np.empty(0, np.int64) if self._is_word is None else np.flatnonzero(self._is_word)

    def _rows_of(self, variable: int) -> Ints:
        return self._by_variable.get(variable, np.empty(0, np.int64))

    @cached_property
    def _by_variable(self) -> dict[int, Ints]:
        return dict(_grouped(None, self._places))


def _with_cells(units: Factorized | None, height: int, rows: Ints, in_cells: pl.Series) -> Factorized:
    """A unit in a cell wins over that in a column."""
    column, cells = units or Factorized(np.full(height, -1), in_cells.clear()), factorized(in_cells)
    places = column.places.copy()
    places[rows] = len(column.distinct) + cells.places
    return Factorized(places, pl.concat([column.distinct, cells.distinct]))


def _learn(variable: Variable, written: Floats, values: Floats, words: pl.Series | None) -> None:
    """From one variable's sorted numbers, as written and in its own unit, and its folded words."""
    name, known = variable.name, variable.known
    is_suspect, word_count = none_codes.may_be_codes(written), 0 if words is None else len(words)
    others = values[~is_suspect]
    learn_likely_unit(name, others, known)
    if not variable.as_written:
        none_codes.learn_codes(name, others, written[is_suspect], values[is_suspect], known)
    if known.trace is None and not (variable.keeps_words and word_count > len(values)):
        known.trace = none_codes.trace_amount(others)
    if not len(others) or (others[0] >= 0 and others[-1] <= 1 and np.isin(others, [0, 1]).all()):
        counts = {"0": int((others == 0).sum()), "1": int((others == 1).sum())}
        spelt = [] if words is None else words.rename("word").value_counts().rows()
        learn_yes_no(counts | dict(spelt), known)


def _grouped(rows: Ints | None, keys: Ints) -> Iterator[tuple[int, Ints]]:
    """The rows of each key, but for negative ones. With no `rows`, there is a key for every row."""
    if not len(keys):
        return
    if int(keys.max()) < 2**15 - 1:  # such keys are sorted without comparing them
        keys = np.maximum(keys, -1).astype(np.int16)
    order = np.argsort(keys, kind="stable")
    keys = keys.take(order)
    starts = np.flatnonzero(keys[1:] != keys[:-1]) + 1
    groups = np.split(order if rows is None else rows[order], starts)
    yield from ((key, own) for key, own in zip(keys[[0, *starts]].tolist(), groups, strict=True) if key >= 0)
