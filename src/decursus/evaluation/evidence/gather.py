"""Every part that a study's [validation] section, or its dates, call for."""

from collections.abc import Mapping
from typing import NamedTuple

from decursus.arrays import Array, Floats, Ints
from decursus.evaluation.evidence.held_out import HeldOut
from decursus.evaluation.evidence.profile import Profiled, profile
from decursus.evaluation.evidence.results import Evidence
from decursus.evaluation.evidence.scores import beside_model
from decursus.evaluation.evidence.sites import by_site
from decursus.evaluation.outcomes import Outcomes
from decursus.evaluation.privacy import pool_levels
from decursus.evaluation.splits import MOST_SITES, Splits


class NewSites(NamedTuple):
    """Those of another cohort, which has no folds."""

    column: str
    levels: Array  # for each row


def gather(
    held: HeldOut,
    splits: Splits,
    rows: Ints,
    scores: Mapping[str, Floats],
    profiled: Profiled | None,
    new_sites: NewSites | None,
    outcomes: Outcomes | None = None,
) -> Evidence:
    """`rows` are those of `held`, among all that were split."""
    parts = []
    if scores:
        parts.append(
            Evidence(scores={name: beside_model(held, own, outcomes) for name, own in scores.items()})
        )
    if splits.sites:
        parts.append(by_site(held, splits.sites.column, splits.sites.names, splits.fold[rows]))
    elif new_sites:
        names, codes = pool_levels(new_sites.levels, held.patients, MOST_SITES, drop_few=True)
        parts.append(by_site(held, new_sites.column, names, codes))
    if profiled:
        parts.append(profile(held, profiled, splits.fold[rows]))
    return Evidence.extending(*parts)
