"""What a fitted model knows of its data: enough to read new data the same way."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from decursus.cohort.reading.clock import Kind
from decursus.columns.drift import Distribution


class Series(NamedTuple):
    """One of a cohort's variables."""

    name: str
    key: str  # the folded name of the variable that it is made from
    kind: Literal["number", "occurrence", "result", "indicator"]
    # A result is 1 whenever its variable has this text. An indicator is also 0 whenever it has another.
    text: str | None = None
    opposite: str | None = None  # where a variable has only two results: the one text that is 0


class BaselineColumn(NamedTuple):
    name: str
    kind: Literal["number", "category", "date"]
    levels: tuple[str, ...] | None


@dataclass(frozen=True)
class Vocabulary:
    series: tuple[Series, ...]
    baseline: tuple[BaselineColumn, ...]
    passed_over: tuple[str, ...]  # folded names that were met and not modelled
    times: Kind | None
    counts_visits: bool
    needs_start: bool
    formats: dict[str, Any]  # by table
    distributions: tuple[Distribution, ...]  # of the series, then the baseline columns, in training

    def plain(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Vocabulary":
        tuples: dict[str, Any] = {
            "series": tuple(Series(*one) for one in plain["series"]),
            "baseline": tuple(
                BaselineColumn(name, kind, None if levels is None else tuple(levels))
                for name, kind, levels in plain["baseline"]
            ),
            "passed_over": tuple(plain["passed_over"]),
            "distributions": tuple(Distribution(*one) for one in plain["distributions"]),
        }
        return cls(**plain | tuples)
