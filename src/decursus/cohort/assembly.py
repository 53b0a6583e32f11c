"""Sorts records into a cohort's series. Past a size, they are sorted in pieces and merged on disk."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from decursus import limits
from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.reading import records as storage
from decursus.cohort.reading.clock import HOUR
from decursus.cohort.reading.codes import Codes
from decursus.cohort.reading.records import DiskArray, Records, Spool, joined
from decursus.cohort.vocabulary import Series
from decursus.errors import InputError
from decursus.tables.text import shown

_BLOCK = 32_768  # records from each piece


class Assembled(NamedTuple):
    values: Floats
    times: Floats
    offsets: Ints
    too_late: int  # records after their subject's last prediction
    not_modelled: int
    copies: int  # of another record, as after a join


def assemble(
    records: Spool, codes: Codes, series: Sequence[Series], seen_until: Floats, ids: Sequence[str]
) -> Assembled:
    """Empties `records`."""
    width = len(series)
    targets = _Targets(codes, series)
    counts = np.zeros(len(ids) * width, np.int64)
    in_order, too_late, not_modelled = Spool(), 0, 0
    for piece in records.drain():
        seen = piece.times <= seen_until[piece.owners]
        too_late += piece.size - int(seen.sum())
        if not targets.modelled.all():
            not_modelled += int((seen & ~targets.modelled[piece.codes]).sum())
        # From here on, `owners` numbers the series: subject * width + variable.
        piece = _by_series(targets.of(piece, seen))
        counts += np.bincount(piece.owners, minlength=len(counts))
        in_order.add(piece)
    if counts.max(initial=0) > limits.MAX_SERIES_LENGTH:
        subject, variable = divmod(int(counts.argmax()), width)
        raise InputError(
            f"{shown(ids[subject])} has {counts.max():,} records of {shown(series[variable].name)}, and the "
            f"limit is {limits.MAX_SERIES_LENGTH:,}. Average them over minutes or hours; `query` can do "
            "that."
        )

    def finished(block: Records) -> tuple[Floats, Floats]:
        block = _by_time(block)
        is_copy = targets.copies(block)
        np.subtract.at(counts, block.owners[is_copy], 1)
        block = block.where(~is_copy)
        return targets.values(block), block.times / HOUR

    blocks = map(finished, _blocks(in_order.pieces, _offsets(counts)))
    if in_order.size > storage.IN_MEMORY:
        on_disk = DiskArray(), DiskArray()
        for block in blocks:
            for array, part in zip(on_disk, block, strict=True):
                array.append(part)
        values, times = (array.finish() for array in on_disk)
    else:
        values, times, done = np.empty(in_order.size, np.float32), np.empty(in_order.size), 0
        for block in blocks:
            span = slice(done, done := done + len(block[0]))
            values[span], times[span] = block
        values, times = values[:done], times[:done]
    return Assembled(values, times, _offsets(counts), too_late, not_modelled, in_order.size - len(values))


def _offsets(counts: Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(counts)])


class _Targets:
    """For each code, the series that its records go to.

    Until copies are dropped, records that differed stay different: an event keeps its number, and one with
    another text has minus its code. `values` then gives the 1 or 0 that they stand for.
    """

    def __init__(self, codes: Codes, series: Sequence[Series]) -> None:
        self._width = len(series)
        self._own = np.full(len(codes), -1, np.int32)
        self._is_worded_event = np.zeros(len(codes), bool)
        self._is_occurrence = np.array([one.kind == "occurrence" for one in series])
        self._is_indicator = np.array([one.kind == "indicator" for one in series])
        self._repeats = np.array([one.repeats for one in series])
        self._zeros: list[tuple[int, list[int]]] = []
        variables = codes.by_variable()
        for at, one in enumerate(series):
            numbers = variables.get(one.key, {})
            if one.kind == "occurrence":
                self._own[list(numbers.values())] = at
                self._is_worded_event[[number for text, number in numbers.items() if text]] = True
            elif one.text in numbers:
                self._own[numbers[one.text]] = at
            if one.kind == "indicator":
                others = [one.opposite] if one.opposite else numbers.keys() - {one.text}
                self._zeros.append((at, [numbers[text] for text in others if text and text in numbers]))
        self._has_zero = np.zeros(len(codes), bool)
        self._has_zero[[number for _, others in self._zeros for number in others]] = True
        self.modelled = self._has_zero | (self._own >= 0)

    def of(self, piece: Records, seen: Flags) -> Records:
        own = piece.where(seen if (self._own >= 0).all() else seen & (self._own >= 0)[piece.codes])
        values = own.values
        if self._is_worded_event.any():
            values = np.where(self._is_worded_event[own.codes], _negative(own.codes), values)
        parts = [
            own._replace(owners=own.owners * np.int64(self._width) + self._own[own.codes], values=values)
        ]
        if self._zeros:
            worded = piece.where(seen & self._has_zero[piece.codes])
            for variable, others in self._zeros:
                zeros = worded.where(np.isin(worded.codes, others))
                owners = zeros.owners * np.int64(self._width) + variable
                parts.append(zeros._replace(owners=owners, values=_negative(zeros.codes)))
        return joined(parts)

    def copies(self, block: Records) -> Flags:
        """Which of these sorted records repeat the one before."""
        is_copy = np.zeros(block.size, bool)
        at = 1 + np.flatnonzero(block.times[1:] == block.times[:-1])
        at = at[(block.owners[at] == block.owners[at - 1]) & (block.values[at] == block.values[at - 1])]
        is_copy[at] = ~self._repeats[block.owners[at] % self._width]
        return is_copy

    def values(self, block: Records) -> Floats:
        if not (self._is_occurrence.any() or self._is_indicator.any()):
            return block.values
        series = block.owners % self._width
        values = np.where(self._is_indicator[series], block.values.clip(0), block.values)
        return np.where(self._is_occurrence[series], np.float32(1), values)


def _negative(codes: Ints) -> Floats:
    """A value of its own for each code, and below 0 even for the first."""
    return (-0.25 - codes).astype(np.float32)


def _stable_order(keys: Ints) -> Ints:
    """Like a stable argsort, and several times faster: a plain sort of each key packed with its position."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    packed = keys.astype(np.int64) << bits
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def _by_series(records: Records) -> Records:
    order = _stable_order(records.owners)
    # Codes have done their work, and one byte a record keeps the tuple's shape.
    return Records(
        records.owners[order], np.zeros(records.size, np.int8), records.times[order], records.values[order]
    )


def _by_time(records: Records) -> Records:
    """Records that are in series order, each series now by time. Ties in time go by value, not by row."""
    owners, _, times, values = records
    same_series = owners[1:] == owners[:-1]
    if (same_series & (times[1:] < times[:-1])).any():
        order = np.argsort(times)
        order = order[_stable_order(owners[order])]
        times, values = times[order], values[order]
    values = values + np.float32(0)  # a copy, in which -0 is 0
    tied = same_series & (times[1:] == times[:-1])
    if (tied & (values[1:] < values[:-1])).any():
        follows = np.concatenate([[False], tied])
        at = np.flatnonzero(follows | np.append(tied, False))
        order = np.argsort(values[at])
        values[at] = values[at[order[_stable_order(np.cumsum(~follows[at])[order])]]]
    return records._replace(times=times, values=values)


def _blocks(pieces: list[Records], offsets: Ints) -> Iterator[Records]:
    """All records in series order, in blocks of whole series that fit the processor's cache."""
    if len(pieces) == 1 and pieces[0].size <= _BLOCK:
        yield pieces[0]
        return
    starts = np.searchsorted(offsets, np.arange(0, offsets[-1], _BLOCK * len(pieces) or 1))
    edges = np.append(np.unique(starts), len(offsets))
    cuts = np.array([np.searchsorted(piece.owners, edges) for piece in pieces]).T
    for firsts, lasts in pairwise(cuts):
        parts = [piece.take(slice(*cut)) for piece, *cut in zip(pieces, firsts, lasts, strict=True)]
        yield parts[0] if len(parts) == 1 else _by_series(joined(parts))
