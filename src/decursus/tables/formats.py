"""What is learnt about how a table is written. A model keeps it, to read new data the same way."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from decursus.tables.text import PAIR_ENDINGS, fold_name

ValueKind = Literal["number", "category", "date"]
ClockStyle = Literal["hhmm", "hhmmss", "share"]  # how a time of day is written as a bare number


@dataclass
class ColumnFormat:
    """Of a column, or of one variable of a long table."""

    # A fitted model's format is applied to each cell alone, and learns nothing from new data.
    is_fitted: Annotated[bool, Field(exclude=True)] = False
    is_variable: bool = False  # whether only the cells of a long table give it its name
    kind: ValueKind | None = None  # of a predictor
    has_much_stray: bool = False  # text that is not of that kind

    decimal: str | None = None
    thousands: str | None = None
    merged_ids: bool = False  # each id is written once, and applies to the rows below it

    date_order: str | None = None  # such as "dmy"
    is_timed: bool = False  # its dates have times of day in their own cells
    time_column: str | None = None  # that which holds its time of day
    clock_style: ClockStyle = "hhmm"  # of that column
    time_zone: str | None = None
    years: tuple[int, int] | None = None  # whole decades around its real dates
    plain_times: bool = False  # a column of times holds plain numbers, whatever their size
    day_numbers: bool = False  # or it holds a spreadsheet's count of days
    durations: bool = False  # or it holds spans of time, in a type that has its own unit

    lost_after: float | None = None  # of discharges: the days after which a blank means a lost date
    unit: str | None = None  # that to which its numbers are converted
    same_units: list[str] = field(default_factory=list)  # other names for it, folded
    likely_unit: str | None = None  # that in which its numbers are ordinary, for a common test
    unit_column: str | None = None  # that which gave its numbers' units
    has_labels: bool = False  # cells such as `2+` or `4H` are grades or names, not amounts
    yes_no: tuple[str, str] | None = None  # how a flag is spelt
    trace: float | None = None  # the amount that `TR` stands for. If there is one, `NEG` is 0.
    bounds: tuple[float, float] | None = None  # round numbers, far outside its real values
    none_codes: list[float] = field(default_factory=list)  # numbers that mean no value
    is_age: bool = False  # an adult's, in years

    is_worded: bool = False  # its levels are words or labels, not bare codes
    # From a statistics package's file, for new data that has the codes without their codebook.
    value_labels: dict[str, str] = field(default_factory=dict)
    missing_ranges: list[tuple[float, float]] = field(default_factory=list)
    missing_words: list[str] = field(default_factory=list)

    label: str | None = None  # of a dictionary's code: the name of its variable
    only_days: bool = False  # of such a code, or of a variable: midnight stands for no time of day
    mostly_matched: bool = False  # of a join: whether most rows found theirs
    marks: str | None = None  # the key, `admitted` or `discharged`, that it was found to stand for
    returning: float = 0  # of a table of stays: the share that follow an earlier one
    prefix: int | None = None  # of a table of codes: how many of their characters count
    are_diagnoses: bool = False  # in ICD-9 or ICD-10
    has_icd9: bool = False


# By folded name. A key with a space is no column's: it is of something linked to the table.
Formats = dict[str, ColumnFormat]
_AS_JSON = TypeAdapter(Formats)


def as_fitted(formats: Formats) -> Formats:
    return {key: replace(known, is_fitted=True) for key, known in formats.items()}


def only_modelled(formats: Formats, keys: Collection[str]) -> Formats:
    """Without the other variables of a long table, since a rare name may point to a patient."""
    sources = {*keys, *(key.removesuffix(fold_name(ending)) for key in keys for ending in PAIR_ENDINGS)}
    return {
        key: known
        for key, known in formats.items()
        if (fold_name(known.label) in sources if known.label else key in keys or not known.is_variable)
    }


def of_links(formats: Formats) -> Formats:
    return {key: known for key, known in formats.items() if " " in key}


def formats_under(formats: Formats, part: str) -> Formats:
    """Those that `keep_under` put among a table's own."""
    return {
        key.removeprefix(f"{part} / "): one for key, one in formats.items() if key.startswith(f"{part} / ")
    }


def keep_under(formats: Formats, part: str, others: Formats) -> None:
    formats.update({f"{part} / {key}": known for key, known in others.items()})


def saved_formats(formats: Formats) -> dict[str, Any]:
    return _AS_JSON.dump_python(formats, mode="json", exclude_defaults=True)


def restored_formats(saved: dict[str, Any]) -> Formats:
    return _AS_JSON.validate_python(saved)
