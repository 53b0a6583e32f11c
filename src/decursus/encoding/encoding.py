"""Turns raw columns into model terms, with no cleaning by the user and no row dropped."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from decursus.arrays import Ints
from decursus.cox.design import Block, Design
from decursus.encoding.levels import Levels, Seen, count_values
from decursus.encoding.pairs import Pair
from decursus.encoding.parts import Part, fit_parts, part_state, restore_part, why_unusable
from decursus.errors import InputError, did_you_mean
from decursus.tables.text import spellings_among


@dataclass(frozen=True)
class Encoding:
    """Each usable column as one or more parts.

    A linear encoding suits an unpenalised fit: straight lines, and only levels with many rows. A flexible one
    suits a penalised fit: it adds curves, keeps smaller levels, and gives diagnoses their prefixes as well.
    """

    parts: list[Part]
    kinds: dict[str, str]  # "number", "category" or "date"
    seen: dict[str, Seen]  # for each category
    unusable: dict[str, str] = field(default_factory=dict)
    pairs: list[Pair] = field(default_factory=list)  # their blocks follow those of the parts

    @classmethod
    def fit(cls, frame: pl.DataFrame, flexible: bool = False, patients: Ints | None = None) -> "Encoding":
        """Without `patients`, each row is one."""
        patients = np.arange(frame.height) if patients is None else patients
        encoding = cls([], {}, {})
        for name in sorted(frame.columns):
            column = frame[name]
            kind, parts = fit_parts(column, patients, flexible)
            if not parts:
                encoding.unusable[name] = why_unusable(column)
                continue
            encoding.parts.extend(parts)
            encoding.kinds[name] = kind
            if kind == "category":
                encoding.seen[name] = Seen.of(column, patients)
        return encoding

    @property
    def columns(self) -> list[str]:
        return list(self.kinds)

    def select(self, columns: Iterable[str]) -> "Encoding":
        kinds = {name: self.kinds[name] for name in columns}
        parts = [part for name in kinds for part in self.parts if part.column == name]
        return Encoding(parts, kinds, {name: self.seen[name] for name in kinds if name in self.seen})

    def with_pairs(self, pairs: Iterable[Pair]) -> "Encoding":
        return replace(self, pairs=list(pairs))

    def reads_number_as_code(self, part: Part) -> bool:
        """Whether this part treats a number as a code, just in case it is one."""
        return isinstance(part, Levels) and part.aspect == "value" and self.kinds[part.column] == "number"

    def involving(self, name: str) -> "Encoding":
        """The column's own parts, and the pairs that it is in."""
        pairs = [pair for pair in self.pairs if name in pair.columns]
        kinds = {
            other: self.kinds[other] for other in (name, *(each for pair in pairs for each in pair.columns))
        }
        return Encoding([part for part in self.parts if part.column == name], kinds, {}, pairs=pairs)

    def owners(self) -> list[tuple[str, ...]]:
        """The column, or the two columns, behind each block."""
        return [*((part.column,) for part in self.parts), *(pair.columns for pair in self.pairs)]

    def groups(self) -> dict[str, list[int]]:
        """Each column's parts, which are the design's blocks."""
        groups: dict[str, list[int]] = {name: [] for name in self.kinds}
        for place, part in enumerate(self.parts):
            groups[part.column].append(place)
        return groups

    def design(self, frame: pl.DataFrame) -> Design:
        shapes = [
            (0, len(part.labels)) if isinstance(part, Levels) else (len(part.labels), 0)
            for part in self.parts
        ]
        shapes += [(int(not pair.cells), len(pair.cells)) for pair in self.pairs]
        return Design.filled(shapes, self._blocks(frame), frame.height)

    def unseen(self, frame: pl.DataFrame) -> dict[str, int]:
        """For each category, the rows whose value was rare in training, or absent from it."""
        counts = {}
        for name, seen in self.seen.items():
            common, values = set(seen.common), count_values(self._column(frame, name), "value")
            counts[name] = sum(count for value, count in values.items() if value not in common)
        return {name: count for name, count in counts.items() if count}

    def respelt(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Writes codes and flags as training did: another export may have `1` for `01`, or for `true`."""
        for name, seen in self.seen.items():
            common, column = set(seen.common), self._column(frame, name)
            if column.dtype == pl.String:
                found = {
                    value: spellings_among(value, common)
                    for value in {*column.drop_nulls().unique()} - common
                }
                if changes := {value: others.pop() for value, others in found.items() if len(others) == 1}:
                    frame = frame.with_columns(column.replace(changes))
        return frame

    def state(self) -> dict[str, Any]:
        parts, pairs = list(map(part_state, self.parts)), [pair.state() for pair in self.pairs]
        seen = {name: asdict(own) for name, own in self.seen.items()}
        return {"parts": parts, "pairs": pairs, "kinds": list(self.kinds.items()), "seen": seen}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> "Encoding":
        parts, pairs = list(map(restore_part, saved["parts"])), list(map(Pair.restore, saved["pairs"]))
        seen = {name: Seen(**own) for name, own in saved["seen"].items()}
        return cls(parts, dict(saved["kinds"]), seen, pairs=pairs)

    def _blocks(self, frame: pl.DataFrame) -> Iterator[Block]:
        columns = {name: self._column(frame, name) for name in self.kinds}
        yield from (part.block(columns[part.column]) for part in self.parts)
        sides = {side.part.column: side for pair in self.pairs for side in (pair.first, pair.second)}
        readings = {name: side.read(columns[name]) for name, side in sides.items()}
        yield from (pair.block(*(readings[name] for name in pair.columns)) for pair in self.pairs)

    def _column(self, frame: pl.DataFrame, name: str) -> pl.Series:
        column, kind = frame.get_column(name, default=None), self.kinds[name]
        if column is None:
            raise InputError(f"The model needs the column `{name}`.{did_you_mean(name, frame.columns)}")
        if column.null_count() == len(column):
            return column.cast(pl.Datetime if kind == "date" else pl.Float64)
        if kind != "category" and not (
            column.dtype.is_temporal() if kind == "date" else column.dtype.is_numeric()
        ):
            raise InputError(f"`{name}` held {kind}s in training, but now holds {column.dtype.base_type()}.")
        return column
