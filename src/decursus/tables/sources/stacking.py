"""The files of a glob as one table."""

from collections.abc import Sequence

import polars as pl

from decursus.errors import InputError
from decursus.notices import warn
from decursus.tables.sources.cells import Cells, check_width
from decursus.tables.text import fold_name, listed


def stacked(name: str, files: Sequence[Cells]) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """The cells and the number cells of all the files, under the first spelling of each column's name."""
    if len(files) == 1:
        return files[0].frame, files[0].typed_numbers
    frame = _by_name(name, [file.frame for file in files])
    in_all = set.intersection(*(set(map(fold_name, file.frame.columns)) for file in files))
    if partial := [heading for heading in frame.columns if fold_name(heading) not in in_all]:
        warn(f"Only some files of {name} have {listed(partial)}, which count as missing in the others.")
    numbers = [file.typed_numbers for file in files if file.typed_numbers is not None]
    return frame, _by_name(name, numbers) if len(numbers) == len(files) else None


def _by_name(name: str, frames: list[pl.DataFrame]) -> pl.DataFrame:
    spelling: dict[str, str] = {}
    try:
        frames = [frame.rename(lambda one: spelling.setdefault(fold_name(one), one)) for frame in frames]
        check_width(name, len(spelling))
        return pl.concat(frames, how="diagonal_relaxed", rechunk=len(frames) > 20)
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"The files of {name} do not fit together ({cause}). Export them alike.") from None
