"""The whole selection on one set of training stays, by either recipe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from decursus.running.jobs import Runner, stop_if_cancelled
from decursus.stay.data.stays import Stays
from decursus.stay.hazards.column_fits import ColumnFits
from decursus.stay.hazards.linear import fit_linear
from decursus.stay.hazards.model import StayModel
from decursus.stay.selection.candidates import find_candidates
from decursus.stay.selection.front import ScoredColumns, elbow_of, front_of, merged
from decursus.stay.selection.tuned import Tuned, tune
from decursus.study.schema import Selection


class PaperLists:
    """FS-OPA's 21 lists, and the Cox model that forward selection draws from each."""

    def __init__(
        self,
        stays: Stays,
        targets: pl.DataFrame,
        settings: Selection,
        runner: Runner,
        identifiers: Sequence[str],
    ) -> None:
        self.settings = settings
        self.fits = ColumnFits(stays, criterion=settings.criterion)
        self.candidates = find_candidates(stays, targets, settings.recipe, runner, identifiers)
        self._added: dict[tuple[str, ...], list[str]] = {}  # many of the lists are alike

    @cached_property
    def models(self) -> dict[tuple[str, str], ScoredColumns]:
        return {key: self._model(columns, " ".join(key)) for key, columns in self.candidates.lists.items()}

    def _model(self, columns: Sequence[str], origin: str) -> ScoredColumns:
        model = self.path(columns, origin)[-1]
        if self.settings.recipe == "paper":
            return replace(model, list_size=len({*columns, *model.columns}))  # forced columns count too
        return model

    def path(self, columns: Sequence[str], origin: str) -> list[ScoredColumns]:
        """Forward selection's models, from that of the forced columns on."""
        stop_if_cancelled()
        force = self.settings.force
        if (key := tuple(columns)) not in self._added:
            self._added[key] = [
                name for name, _ in self.fits.forward(columns, force, self.settings.max_columns)
            ]
        added = self._added[key]
        return [self.point(added[:size], origin) for size in range(len(force), len(added) + 1)]

    def point(self, columns: Sequence[str], origin: str) -> ScoredColumns:
        return ScoredColumns(tuple(columns), self.fits.score(columns), (origin,))


@dataclass(frozen=True)
class Selected:
    model: StayModel
    columns: list[str]  # the most useful first
    lists: PaperLists
    tuned: Tuned | None

    def points(self) -> list[ScoredColumns]:
        """Every model that the recipe put forward."""
        points = list(self.lists.models.values())
        if self.tuned is not None:
            points += self.lists.path(self.lists.fits.columns, "forward")
            points += [self.lists.point(columns, origin) for origin, columns in self.tuned.candidates]
            points.append(self.lists.point(self.columns, "cross-validated choice"))
        return _with_columns(points)


def select(
    stays: Stays,
    targets: pl.DataFrame,
    settings: Selection,
    seed: int,
    runner: Runner,
    identifiers: Sequence[str] = (),
    stability: bool = False,
) -> Selected:
    """`stability` adds each column's bootstrap frequency, and does not change the choice."""
    lists = PaperLists(stays, targets, settings, runner, identifiers)
    if settings.recipe == "paper":
        columns = list(elbow_of(front_of(_with_columns(list(lists.models.values())))).columns)
        return Selected(fit_linear(stays, columns), columns, lists, None)
    tuned = tune(
        stays,
        lists={point.origins[0]: point.columns for point in lists.models.values()},
        force=settings.force,
        max_columns=settings.max_columns,
        seed=seed,
        runner=runner,
        stability=stability,
    )
    return Selected(tuned.model, list(tuned.columns), lists, tuned)


def _with_columns(points: list[ScoredColumns]) -> list[ScoredColumns]:
    """Drops the model with no columns, which would move the front's elbow, unless it is the only one."""
    return merged([point for point in points if point.columns] or points)
