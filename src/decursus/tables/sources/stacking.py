"""The files of a glob, or the batches of a query, as one table."""

from collections.abc import Sequence

import polars as pl

from decursus.errors import InputError
from decursus.notices import warn
from decursus.tables.sources.cells import Cells, TypedColumn, check_width
from decursus.tables.text import fold_name, listed


def stacked(name: str, files: Sequence[Cells]) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """The cells and the number cells of all the files, under the first spelling of each column's name."""
    if len(files) == 1:
        return files[0].frame, files[0].typed_numbers
    frame = _by_name(name, [file.frame for file in files])
    in_all = set.intersection(*(set(map(fold_name, file.frame.columns)) for file in files))
    if partial := [heading for heading in frame.columns if fold_name(heading) not in in_all]:
        warn(f"Only some files of {name} have {listed(partial)}, which count as missing in the others.")
    texts = {fold_name(column.name): column.name for column in frame if column.dtype == pl.String}
    numbers = [_numbers_in(file, texts) for file in files]
    if not any(numbers):
        return frame, None
    parts = {
        name: [
            found.get(name, _no_numbers(file.frame.height))
            for found, file in zip(numbers, files, strict=True)
        ]
        for name in set().union(*numbers)
    }
    return frame, pl.DataFrame({name: pl.concat(columns) for name, columns in parts.items()})


def end_to_end(name: str, parts: Sequence[TypedColumn]) -> TypedColumn:
    """A database types each value, so one batch may hold numbers and the next text."""
    frames = [(part.cells if part.cells.count() else part.cells.cast(pl.Null)).to_frame() for part in parts]
    if len({frame.dtypes[0] for frame in frames if isinstance(frame.dtypes[0], pl.Datetime)}) > 1:
        frames = [frame.cast({pl.Datetime: pl.String}) for frame in frames]  # in several time zones
    cells = pl.concat(frames, how="vertical_relaxed", rechunk=True).to_series().alias(name)
    if cells.dtype != pl.String:
        return TypedColumn(cells)
    numbers = pl.concat(
        part.cells.cast(pl.Float64)
        if part.cells.dtype.is_numeric()
        else (_no_numbers(len(part.cells)) if part.numbers is None else part.numbers)
        for part in parts
    )
    return TypedColumn(cells, numbers if numbers.count() else None)


def _numbers_in(file: Cells, texts: dict[str, str]) -> dict[str, pl.Series]:
    """A file's number cells in the columns that stacking makes text. `texts` maps folded names to those."""
    typed = [column for column in file.frame if column.dtype.is_numeric()]
    typed += [] if file.typed_numbers is None else file.typed_numbers.get_columns()
    return {texts[key]: one.cast(pl.Float64) for one in typed if (key := fold_name(one.name)) in texts}


def _no_numbers(height: int) -> pl.Series:
    return pl.repeat(None, height, dtype=pl.Float64, eager=True)


def _by_name(name: str, frames: list[pl.DataFrame]) -> pl.DataFrame:
    spelling: dict[str, str] = {}
    try:
        frames = [frame.rename(lambda one: spelling.setdefault(fold_name(one), one)) for frame in frames]
        check_width(name, len(spelling))
        return pl.concat(frames, how="diagonal_relaxed", rechunk=len(frames) > 20)
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"The files of {name} do not fit together ({cause}). Export them alike.") from None
