"""A stay model adjusted to another cohort, without choosing or weighing its columns again."""

from collections.abc import Iterator

import numpy as np

from decursus.arrays import Flags, Floats
from decursus.cox.design import Block, Design
from decursus.cox.fit import fit_cox
from decursus.cox.risksets import RiskSets
from decursus.stay.data.stays import Stays
from decursus.stay.hazards.column_fits import require_discharges
from decursus.stay.hazards.model import Hazard, StayModel
from decursus.stay.hazards.timeline import on_grid, risk_sets

_EVENTS_FOR_A_SLOPE = 50
_STEEPEST = 3.0


def recalibrated(model: StayModel, stays: Stays) -> tuple[StayModel, list[float]]:
    """New baselines and ranges, and one slope on each hazard's log ratios. Also gives those slopes."""
    require_discharges(stays)
    stays = on_grid(stays)
    design = model.encoding.design(stays.columns)
    hazards, slopes = [], []
    for fatal, event in ((False, stays.discharged), (True, stays.died)):
        for coefficients, within in _periods(model, fatal, stays.days):
            if (own := event & within).any():
                sets, ratios = risk_sets(stays, own), design.times(coefficients)
                slopes.append(_slope(ratios, sets) if own.sum() >= _EVENTS_FOR_A_SLOPE else 1.0)
                hazards.append(Hazard(sets, slopes[-1] * coefficients, fatal))
    return StayModel.assemble(model.encoding, design, stays, hazards, model.typical), slopes


def _periods(model: StayModel, fatal: bool, days: Floats) -> Iterator[tuple[Floats, Flags]]:
    """The coefficients of each of a cause's hazards, and the stays that end in the span that it covers."""
    own = np.flatnonzero(model.fatal == fatal)
    if not len(own):  # nobody died in training
        yield np.zeros_like(model.typical), np.ones(len(days), bool)
    last_steps = model.times[model.hazards[own].argmax(axis=1)]
    period = np.searchsorted(last_steps[:-1], days)
    for number, hazard in enumerate(own):
        yield model.coefficients[hazard], period == number


def _slope(ratios: Floats, sets: RiskSets) -> float:
    if np.ptp(ratios) == 0:
        return 1.0
    alone = Design.of([Block((ratios - ratios.mean())[None])], len(ratios))
    return float(np.clip(fit_cox(alone, sets).coefficients[0], 0, _STEEPEST))
