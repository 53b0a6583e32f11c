"""Measurements as compact arrays, in pieces that move to disk once they outgrow memory."""

import tempfile
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from decursus.arrays import Array, Flags, Floats, Ints
from decursus.errors import InputError

# Records that one step may hold in memory. Beyond that, it maps them from temporary files.
IN_MEMORY = 12_000_000


class Records(NamedTuple):
    owners: Ints  # the id's number as read; later the subject's
    codes: Ints  # see `Codes`
    times: Floats  # as read; later milliseconds from the subject's start
    values: Floats  # float32

    @property
    def size(self) -> int:
        return len(self.owners)

    def take(self, index: Ints | slice) -> "Records":
        return Records(self.owners[index], self.codes[index], self.times[index], self.values[index])

    def where(self, keep: Flags) -> "Records":
        return self if keep.all() else self.take(np.flatnonzero(keep))


def joined(pieces: Iterable[Records]) -> Records:
    filled = [piece for piece in pieces if piece.size]
    if not filled:
        return Records(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0), np.empty(0, np.float32))
    return filled[0] if len(filled) == 1 else Records(*map(np.concatenate, zip(*filled, strict=True)))


class Spool:
    """A list of pieces, of which only the first stay in memory."""

    def __init__(self) -> None:
        self.pieces: list[Records] = []
        self.size = 0

    def add(self, records: Records) -> None:
        if records.size:
            self.size += records.size
            spilt = self.size > IN_MEMORY and self.pieces
            self.pieces.append(Records(*(mapped([column]) for column in records)) if spilt else records)

    def copy(self) -> "Spool":
        """Another list of the same pieces, which outlasts the draining of this one."""
        other = Spool()
        other.pieces, other.size = list(self.pieces), self.size
        return other

    def drain(self) -> Iterator[Records]:
        """Each piece once, letting go of it."""
        while self.pieces:
            yield self.pieces.pop(0)


class DiskArray:
    """An array that grows in a private temporary file, which vanishes with the last reference to it."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def append(self, part: Array) -> None:
        self._dtype = part.dtype
        try:
            self._file.write(np.ascontiguousarray(part).data)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot keep the measurements in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from None

    def finish(self) -> Array:
        with self._file:
            return np.asarray(np.memmap(self._file, self._dtype, mode="c"))


def mapped(parts: Iterable[Array]) -> Array:
    array = DiskArray()
    for part in parts:
        array.append(part)
    return array.finish()


def translated(places: Ints, meanings: Iterable[int]) -> Ints:
    """`meanings[place]` for each place, where -1 stays -1."""
    return np.array([*meanings, -1], np.int32)[places]


def distinct(keys: Ints) -> Ints:
    keys = np.sort(keys)
    return keys[np.concatenate([[True], keys[1:] != keys[:-1]])] if len(keys) else keys
