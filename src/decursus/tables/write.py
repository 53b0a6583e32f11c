"""Predictions to CSV, Parquet and MEDS."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl
import polars.selectors as cs

from decursus.errors import InputError

# A spreadsheet runs a cell that starts so, unless it is a plain number.
_FORMULA = r"^[\s\x00]*[=+\-@\uff1d\uff0b\uff0d\uff20]|^[\t\r\n]"
_NUMBER = r"^-\d+(\.\d+)?$"


def check_output(path: str | Path) -> None:
    if Path(path).suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"Cannot tell how to write {Path(path).name}. End its name with .csv or .parquet.")


def write_table(frame: pl.DataFrame, path: str | Path) -> None:
    """In CSV, text that a spreadsheet would take for a formula gets an apostrophe in front."""
    check_output(path)
    if Path(path).suffix.lower() == ".parquet":
        return _write(path, frame.write_parquet)
    text = cs.string().as_expr()
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    frame = frame.with_columns(cs.categorical().cast(pl.String), cs.enum().cast(pl.String))
    frame = frame.with_columns(pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text))
    # Where the list separator is a semicolon, an unquoted `a;=1+1` would be two cells.
    splits = any(column.str.contains("[;\t]").any() for column in frame.select(cs.string()))
    frame = frame.with_columns(
        cs.datetime(time_zone=None).dt.to_string("%Y-%m-%d %H:%M:%S%.f"),
        cs.datetime(time_zone="*").dt.to_string("%Y-%m-%d %H:%M:%S%.f%:z"),
    )
    return _write(path, partial(frame.write_csv, quote_style="non_numeric" if splits else "necessary"))


def write_meds(frame: pl.DataFrame, path: str | Path) -> None:
    """From `id`, `time`, `risk` and perhaps `label`. The standard allows no other columns beside its own."""
    has_labels = "label" in frame.columns and frame["label"].cast(pl.Float64).fill_nan(None).count() == len(
        frame
    )
    standard = frame.select(
        pl.col("id").cast(pl.Int64).alias("subject_id"),
        pl.col("time").cast(pl.Datetime("us")).alias("prediction_time"),
        *([pl.col("label").cast(pl.Boolean).alias("boolean_value")] if has_labels else []),
        predicted_boolean_value=pl.col("risk") >= 0.5,
        predicted_boolean_probability=pl.col("risk").cast(pl.Float32),
    )
    _write(path, standard.write_parquet)


def _write(path: str | Path, write: Callable[[io.BytesIO], object]) -> None:
    """Through memory, because polars' errors do not tell a full disk from other faults."""
    content = io.BytesIO()
    write(content)
    Path(path).write_bytes(content.getbuffer())
