"""The one judge of what a column is, from its name and its values. It never sees an outcome."""

from enum import StrEnum

import numpy as np
import polars as pl

from decursus.arrays import Floats
from decursus.columns.names import ID, may_name_groups, names_patient, says
from decursus.limits import MAX_LEVELS
from decursus.tables.rows import Rows

_FEWEST_ROWS = 20  # below this, any column may have all its values different
_FEWEST_PATIENTS = 3
_MOST_GROUPS = 11  # in a column that is only called `patient`, more values are patients
_NEVER_REPEATS = 0.995  # share of distinct values
_SAMPLE = 2_000  # distinct values that a shape is judged on
_THIN_TAIL, _DEEP_VALLEY = 2.2, 5  # ratios of the gaps between neighbouring values

_DIAGNOSIS = r"(?i)^([a-z]\d\d\.?\w{0,2}|[ev]?\d{3}\.\d{1,2})$"
_DIAGNOSIS_NAME = (
    r"\bicd ?(9|9cm)?( cm| code)?( ?\d+)?$|\b(diag(nosis)?|dx) ?code"
    r"|^((main|primary|principal|secondary|admi\w+) )?(diag(nosis)?|dx)( ?\d+)?$"
)
_SERIAL_NAME = rf"{ID}|\b(ssn|cpf|row)\b|^index$"
_CODE_NAME = (
    rf"{ID}|\b(cod|codigo|cd(?! \d)|tipo|zip|icd\w*|munic\w*|cnes|cnpj|cgc|\w*code|(icu|unit|stay)?type)\b"
    r"|\b(ward|unit|site|hospital|facility|clinic|department)( (no|nr|num|number))?$"
    r"|\b(method|speciali?ty|ethnicity|race)$"
)
# `days_in_hospital` and `icd_code_count` are amounts, whatever else their names say.
_AMOUNT_NAME = (
    r"\b(count|total|score|age|time|minutes|hours|days|nights|weeks|months|years|distance|km|miles|per"
    r"|admissions|visits|stays|times|beds|dose|price|cost)\b"
    r"(?!.*\b(id|code|type)$)|^(n|num|number)\b"
)


class Kind(StrEnum):
    AMOUNT = "amount"
    CODE = "code"  # one of a list, in words or in digits: a category
    IDENTIFIER = "identifier"  # different in most rows, as free text is too
    PATIENT = "patient"
    DATE = "date"


def kind_of(column: pl.Series) -> Kind:
    """
    >>> [kind_of(pl.Series(name, [1, 2, 5] * 20)).value for name in ("earlier_stays", "ward_code")]
    ['amount', 'code']
    """
    if column.dtype.is_temporal():
        return Kind.DATE
    filled = column.drop_nulls()
    is_text = not column.dtype.is_numeric()
    if not is_text and not _are_whole(filled.to_numpy()):
        return Kind.CODE if _are_icd9(filled) else Kind.AMOUNT
    fewest = _MOST_GROUPS + 1 if may_name_groups(column.name) else _FEWEST_PATIENTS
    if names_patient(column.name) and filled.n_unique() >= fewest:
        return Kind.PATIENT
    if _identifies(filled):
        return Kind.IDENTIFIER
    return Kind.CODE if is_text or _are_codes(filled) else Kind.AMOUNT


def holds_codes(numbers: pl.Series) -> bool:
    """Whether these numbers are to be read as a category."""
    return kind_of(numbers) == Kind.CODE and numbers.n_unique() <= MAX_LEVELS


def read_predictor(rows: Rows, name: str, categorical: bool = False) -> pl.Series:
    """Amounts, categories or dates. The table's formats keep the verdict, so new data is not judged again."""
    return rows.predictor(name, categorical, are_codes=holds_codes)


def is_identifier(column: pl.Series) -> bool:
    """Whether the column is unfit to predict from. One that is only called `patient` may be a category."""
    kind = kind_of(column)
    if kind == Kind.PATIENT and may_name_groups(column.name):
        return _identifies(column.drop_nulls())
    return kind in (Kind.IDENTIFIER, Kind.PATIENT)


def never_repeats(column: pl.Series) -> bool:
    return column.drop_nulls().n_unique() > _NEVER_REPEATS * column.count()


def _are_whole(values: Floats) -> bool:
    return len(values) > 0 and bool((values == np.round(values)).all())


def _are_icd9(filled: pl.Series) -> bool:
    """Only the name can tell a diagnosis such as 250.01 from an amount."""
    if not says(filled.name, _DIAGNOSIS_NAME) or says(filled.name, _AMOUNT_NAME):
        return False
    hundredths = filled.cast(pl.Float64).to_numpy() * 100
    return _are_whole(hundredths.round(6)) and 100 <= hundredths.min() <= hundredths.max() < 100_000


def _identifies(filled: pl.Series) -> bool:
    if len(filled) < _FEWEST_ROWS or (distinct := filled.n_unique() / len(filled)) <= 0.5:
        return False
    if filled.dtype.is_numeric():
        # An age in days hardly repeats either, so numbers need a second sign.
        is_named = says(filled.name, _SERIAL_NAME) and (distinct > 0.95 or len(filled) >= 100)
        return is_named or _were_issued(filled)
    # A small table may hold nearly as many diagnoses as rows.
    are_diagnoses = filled.cast(pl.String).str.contains(_DIAGNOSIS).all()
    return distinct > 0.95 or (len(filled) >= 100 and not are_diagnoses)


def _were_issued(filled: pl.Series) -> bool:
    """Whether whole numbers that are mostly different were handed out, rather than measured."""
    values = filled.cast(pl.Float64).to_numpy()
    span = np.ptp(values)
    # Measurements drawn from so narrow a span would be bound to repeat.
    is_serial = never_repeats(filled) and len(values) ** 2 > 15 * span
    if is_serial and span < 50 * len(values):
        return True
    is_long = np.median(values) >= 1e6 and not _are_rounded(values)
    return bool(is_serial or is_long) and not _spread_like_amounts(values)


def _are_rounded(values: Floats) -> bool:
    return _step(values) % 5 == 0


def _step(values: Floats) -> int:
    """The greatest common divisor, or 1 where the values are too long for a float to hold exactly."""
    return int(np.gcd.reduce(values.astype(np.int64))) if np.abs(values).max() < 2**53 else 1


def _spread_like_amounts(values: Floats) -> bool:
    """Amounts thin out towards their largest. Issued numbers stop dead at the last one, or come in blocks."""
    sample = np.random.default_rng(0).permutation(np.unique(values[values > 0]))[:_SAMPLE]
    gaps = np.diff(np.log(np.sort(sample)))
    if len(gaps) < _FEWEST_ROWS:
        return False
    top = np.sort(gaps[-max(6, len(gaps) * 3 // 100) :])
    # The widest gaps may lead only to a placeholder, such as 99999999.
    tail, middle = top[: len(top) * 9 // 10].mean(), gaps[len(gaps) // 4 : len(gaps) * 3 // 4].mean()
    bands = np.array([band.mean() for band in np.array_split(gaps, min(40, len(gaps) // 15))])
    peaks_around = np.maximum(np.minimum.accumulate(bands), np.minimum.accumulate(bands[::-1])[::-1])
    return bool(tail > _THIN_TAIL * middle and (bands < _DEEP_VALLEY * peaks_around).all())


def _are_codes(filled: pl.Series) -> bool:
    """Whole numbers that are named as codes, or are long, few and irregularly spaced, as no measure is."""
    numbers = filled.cast(pl.Float64).to_numpy()
    values, counts = np.unique(numbers, return_counts=True)
    if set(values[:3]) <= {0, 1}:  # a flag, such as `type_2_diabetes`
        return False
    if says(filled.name, _CODE_NAME) and not says(filled.name, _AMOUNT_NAME):
        return True
    digits = np.floor(np.log10(np.abs(values[values != 0]))).astype(int) + 1
    is_one_width = np.bincount(digits).max() >= 0.9 * len(digits)
    often_repeat = len(values) <= len(numbers) / 5
    if is_one_width and np.median(digits) >= (8 if often_repeat else 10) and _step(values) % 100:
        return True
    if len(values) < 3 or not often_repeat or np.sort(counts)[-10:].sum() < len(numbers) / 2:
        return False
    is_sparse = np.ptp(values) / _step(np.diff(values)) > 50 * len(values)
    # Doses are sparse and repeat too, but they run from hundreds to tens of thousands.
    return bool(is_sparse and np.median(numbers) >= (1_000 if is_one_width else 100_000))
