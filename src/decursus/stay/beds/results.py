"""The test of the bed forecast, as it stands in results.json."""

from decursus.records import Record


class BedsAhead(Record):
    """Errors are mean absolute ones, in beds."""

    days_ahead: int
    error: float
    no_change_error: float
    coverage: float
    """The share of dates on which the 80% range held."""


class BedsTest(Record):
    dates: int
    weeks: int
    """Those that the dates span."""
    mean_occupied: float
    ahead: list[BedsAhead]
