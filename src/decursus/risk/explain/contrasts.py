"""Variables that a model relies on much more in one baseline group than in another."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.cohort.inputs import baseline_columns
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients
from decursus.evaluation.proportions import mean
from decursus.evaluation.results import Estimate
from decursus.evaluation.subgroups import groups_of
from decursus.risk.explain.results import ContrastedGroup, RelianceContrast
from decursus.risk.explain.withholding import Moments

# Many pairs of a variable and a baseline column are tried, so a contrast must be both clear and large.
CLEAR = 1.8  # times the half-width of the gap's 95% interval
LARGE_RATIO, LARGE_GAP = 1.3, 0.08
MOST = 4


def find_contrasts(
    cohort: Cohort, pieces: Sequence[Moments], shifts: Mapping[int, Floats]
) -> list[RelianceContrast]:
    """`shifts` are in log odds: on the scale of risk, everything would matter more in the sicker group."""
    if not shifts:
        return []
    patients = np.concatenate([piece.cohort.patients for piece in pieces])
    records = np.concatenate([np.diff(piece.cohort.offsets) for piece in pieces]).reshape(len(patients), -1)
    found: list[RelianceContrast] = []
    for column, values in baseline_columns(cohort, np.vstack([p.cohort.baseline for p in pieces])).items():
        groups = groups_of(values, patients, parts=2)
        for variable, shift in shifts.items():
            sides = dict(_sides(groups, records[:, variable] > 0, np.abs(shift), patients))
            if len(sides) < 2:
                continue
            more, *_, less = sorted(sides, key=lambda level: -(sides[level].value or 0))
            high, low = sides[more].value or 0, sides[less].value or 0
            gap, reach = high - low, np.hypot((sides[more].high or 0) - high, (sides[less].high or 0) - low)
            if gap > max(CLEAR * reach, LARGE_GAP) and high > LARGE_RATIO * low:
                shown = [ContrastedGroup(level=level, log_odds_moved=sides[level]) for level in (more, less)]
                found.append(
                    RelianceContrast(
                        variable=cohort.variables[variable], column=column, gap=gap, groups=shown
                    )
                )
    return sorted(found, key=lambda contrast: -contrast.gap)[:MOST]


def _sides(
    groups: Mapping[str, Flags], measured: Flags, moved: Floats, patients: Ints
) -> Iterator[tuple[str, Estimate]]:
    for level, rows in groups.items():
        if not level.startswith("(") and count_patients(patients[rows & measured]) >= 2 * MIN_PATIENTS:
            yield level, mean(moved[rows & measured], patients[rows & measured])
