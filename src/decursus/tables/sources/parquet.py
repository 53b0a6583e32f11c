"""A Parquet file, whole or in pieces."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from decursus.errors import InputError
from decursus.tables.sources.cells import Cells, check_width, named_cells
from decursus.tables.sources.files import check_size, reading


def read_parquet(path: Path, piece_cells: int | None) -> Iterator[Cells]:
    with reading(path):
        try:
            scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
            width = len(scan.collect_schema())
            check_width(path.name, width)
            height = scan.select(pl.len()).collect().item()
            step = piece_cells // max(width, 1) if piece_cells else height
            check_size(path.name, 8 * width * min(step, height))
            for start in range(0, max(height, 1), max(step, 1)):
                yield named_cells(path.name, scan.slice(start, step).collect().get_columns(), start + 1)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{path.name} is not a readable Parquet file ({cause}).") from None
