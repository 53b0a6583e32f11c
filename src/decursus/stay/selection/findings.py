"""How the columns were chosen, for a run's results."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Literal

import numpy as np

from decursus.notices import warn
from decursus.phylogram.clades import Clades, beside_targets
from decursus.phylogram.phylogram import Phylogram
from decursus.stay.data.stays import Stays
from decursus.stay.selection.candidates import TreeContrast
from decursus.stay.selection.front import ScoredColumns, elbow_of, front_of
from decursus.stay.selection.recipes import PaperLists, Selected
from decursus.stay.selection.relations import changed_pairs, stand_ins
from decursus.stay.selection.results import (
    CandidateList,
    Changes,
    DrawnPhylogram,
    FrontPoint,
    MovedColumns,
    PairCorrelations,
    SelectionFindings,
    SizeTried,
    StandIn,
)

MOST_LEAVES = 120  # that a page can show


def selection_findings(selected: Selected, training: Stays) -> SelectionFindings:
    lists, tuned, candidates = selected.lists, selected.tuned, selected.lists.candidates
    contrasts, added = _drawn(selected), tuned.added if tuned else []
    return SelectionFindings(
        recipe=lists.settings.recipe,
        criterion=lists.settings.criterion,
        selected=selected.columns,
        added=added,
        forced=lists.settings.force,
        interactions=[list(pair) for pair in selected.model.interactions],
        frequencies=tuned.frequency if tuned else {},
        sizes=[
            SizeTried(
                columns=int(line["size"]),
                score=line["gain"],
                se=line["error"],
                chosen=line["size"] == len(selected.columns) - len(added),
            )
            for line in (tuned.sizes if tuned else [])
        ],
        stand_ins={
            name: [StandIn(column=other, distance=distance) for other, distance in others]
            for name, others in stand_ins(training.columns, selected.columns).items()
        },
        lists=[
            CandidateList(
                resampling=key[0],
                method=key[1],
                offered=len(candidates.offered[key]),
                columns=candidates.lists[key],
                model=list(model.columns),
                aic=model.score,
            )
            for key, model in lists.models.items()
        ],
        front=_front(selected),
        phylograms=[tree for contrast in contrasts for tree in _phylograms(contrast, candidates.targets)],
        changes=Changes(
            moved=[MovedColumns(fraction=each.fraction, columns=sorted(each.moved())) for each in contrasts],
            pairs=[PairCorrelations(**asdict(pair)) for pair in changed_pairs(training)],
        ),
    )


def _front(selected: Selected) -> list[FrontPoint]:
    points = selected.points()
    front = front_of(points)
    elbow = elbow_of(front)

    def line(point: ScoredColumns, expert: str | None) -> FrontPoint:
        is_chosen = set(point.columns) == set(selected.columns) if selected.tuned else point == elbow
        return FrontPoint(
            columns=list(point.columns),
            size=point.size,
            aic=point.score,
            origins=list(point.origins),
            on_front=point in front,
            elbow=point == elbow,
            chosen=expert is None and is_chosen,
            expert=expert,
        )

    experts = [line(point, point.origins[0]) for point in _experts(selected.lists)]
    return [line(point, None) for point in points] + experts


def _experts(lists: PaperLists) -> Iterator[ScoredColumns]:
    for expert, names in lists.settings.compare.items():
        if lost := [f"`{name}`" for name in names if name not in lists.fits.columns]:
            warn(
                f"The set `{expert}` is placed on the front without {', '.join(lost)}; see what was left out."
            )
        yield lists.point([name for name in names if name in lists.fits.columns], expert)


def _drawn(selected: Selected) -> list[TreeContrast]:
    """In a wide table: the targets, the chosen columns, and the others that are nearest a target."""
    candidates = selected.lists.candidates
    if not candidates.contrasts:
        return []
    names, first = candidates.contrasts[0].best.names, {*candidates.targets, *selected.columns}
    target = names.index(candidates.targets[0])
    far = np.sum(
        [tree.distances[target] for each in candidates.contrasts for tree in (each.best, each.worst)], axis=0
    )
    shown = sorted(range(len(names)), key=lambda leaf: (names[leaf] not in first, far[leaf]))[:MOST_LEAVES]
    return [contrast.of([names[leaf] for leaf in sorted(shown)]) for contrast in candidates.contrasts]


def _phylograms(contrast: TreeContrast, targets: list[str]) -> list[DrawnPhylogram]:
    def described(
        letter: str, end: Literal["short", "long"], phylogram: Phylogram, clades: Clades
    ) -> DrawnPhylogram:
        second_side = clades.sides[1]
        places = [phylogram.names.index(target) for target in targets]
        beside = beside_targets(clades, places)
        return DrawnPhylogram(
            name=f"{letter}{contrast.fraction}C",
            end=end,
            fraction=contrast.fraction,
            stays=contrast.stays,
            target=targets,
            leaves=phylogram.names,
            edges=[(node, parent, round(length, 6)) for node, parent, length in phylogram.tree.edges],
            clusters=phylogram.labels.tolist(),
            clades=[second_side >> leaf & 1 for leaf in range(phylogram.tree.leaves)],
            beside_target=[
                leaf for leaf in range(phylogram.tree.leaves) if beside >> leaf & 1 and leaf not in places
            ],
            newick=phylogram.to_newick(),
        )

    return [
        described("B", "short", contrast.best, contrast.clades[0]),
        described("W", "long", contrast.worst, contrast.clades[1]),
    ]
