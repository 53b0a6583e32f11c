"""Linear Cox models of discharge alive, on any subset of the columns and always on the same rows."""

from collections.abc import Iterable, Sequence

from decursus.cox.forward import Criterion, Subsets
from decursus.encoding.encoding import Encoding
from decursus.errors import InputError, did_you_mean
from decursus.stay.data.stays import Stays
from decursus.stay.hazards.timeline import risk_sets


class ColumnFits:
    """Remembers every model that it fits, so searches over overlapping lists share their work."""

    def __init__(self, stays: Stays, criterion: Criterion = "aic") -> None:
        require_discharges(stays)
        self._encoding = encoding = Encoding.fit(stays.columns, patients=stays.patients)
        self.columns, self.unusable = encoding.columns, encoding.unusable
        self._places = {name: place for place, name in enumerate(self.columns)}
        groups, sets = list(encoding.groups().values()), risk_sets(stays, stays.discharged)
        design = encoding.design(stays.columns)
        self.parameters, self._subsets = design.width, Subsets(design, groups, sets, criterion)

    def score(self, columns: Iterable[str]) -> float:
        """AIC or BIC. Columns that cannot be used add nothing."""
        return self._subsets.score(self._usable(columns))

    def forward(
        self, columns: Iterable[str], force: Sequence[str] = (), max_columns: int | None = None
    ) -> list[tuple[str, float]]:
        """Each column in the order it enters, with the score after it."""
        check_forced(force, self._encoding, max_columns)
        path = self._subsets.forward(self._usable(columns), self._usable(force), max_columns)
        return [(self.columns[place], score) for place, score in path]

    def _usable(self, columns: Iterable[str]) -> list[int]:
        return [self._places[name] for name in dict.fromkeys(columns) if name in self._places]


def require_discharges(stays: Stays) -> None:
    if not stays.discharged.any():
        raise InputError(
            f"There are no events: none of the {len(stays):,} training stays ends in discharge alive. "
            "Check `died` and `censored` under [outcome]."
        )


def check_forced(force: Sequence[str], encoding: Encoding, max_columns: int | None) -> None:
    for name in force:
        if name in encoding.unusable:
            raise InputError(
                f"`force` names `{name}`, which cannot be used ({encoding.unusable[name]} in training)."
            )
        if name not in encoding.kinds:
            raise InputError(
                f"`force` names `{name}`, which is not a predictor.{did_you_mean(name, encoding.columns)}"
            )
    if max_columns is not None and len(set(force)) > max_columns:
        raise InputError(f"`force` names {len(set(force))} columns, but `max_columns` is {max_columns}.")
