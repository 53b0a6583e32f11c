"""What is learnt about how a table is written. A model keeps it, to read new data the same way."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import TypeAdapter

ValueKind = Literal["number", "category", "date"]


@dataclass
class ColumnFormat:
    kind: ValueKind | None = None  # of a predictor
    decimal: str | None = None
    thousands: str | None = None
    date_order: str | None = None  # such as "dmy"
    plain_times: bool = False  # a column of times holds plain numbers, whatever their size
    day_numbers: bool = False  # or it holds a spreadsheet's count of days
    merged_ids: bool = False  # each id is written once, and applies to the rows below it
    unit: str | None = None  # as written in the cells
    units: dict[str, str] = field(default_factory=dict)  # the same for each variable of a long table


Formats = dict[str, ColumnFormat]  # by the column's folded name
_AS_JSON = TypeAdapter(Formats)


def saved_formats(formats: Formats) -> dict[str, Any]:
    return _AS_JSON.dump_python(formats, mode="json", exclude_defaults=True)


def restored_formats(saved: dict[str, Any]) -> Formats:
    return _AS_JSON.validate_python(saved)
