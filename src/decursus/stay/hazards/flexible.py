"""The stay model of given columns, with curves, interactions and effects that change during the stay."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from decursus.arrays import Flags, Floats
from decursus.cox.design import Design
from decursus.cox.likelihood import Likelihood
from decursus.cox.risksets import RiskSets
from decursus.cox.shrinkage import Shrunk, fit_shrunk
from decursus.encoding.encoding import Encoding
from decursus.stay.data.stays import Stays
from decursus.stay.hazards.interactions import Residuals, find_pairs, likely_products, worth_adding
from decursus.stay.hazards.model import Hazard, StayModel
from decursus.stay.hazards.scores import HazardScores
from decursus.stay.hazards.timeline import causes, periods, risk_sets

_PERIODS = 8
_FADING = 0.6  # the share of the scores' weights that a period is expected to keep from the one before
_WEIGHT_SPREAD = 0.15  # how far a weight usually moves from that
_TERM_SPREADS = (0.07, 0.015)  # how far single terms usually move, in the first period and in the last
_PAIRS = 12
_PAIRED_COLUMNS = 15


@dataclass(frozen=True)
class JointFit:
    """Main effects and interactions fitted together, once for discharge and once for death."""

    encoding: Encoding
    design: Design
    fits: list[Shrunk]


def fit_joint(
    encoding: Encoding,
    design: Design,
    stays: Stays,
    sets: Sequence[RiskSets],
    also: Iterable[tuple[str, str]],
    most: int,
) -> JointFit:
    """Looks for interactions among the columns that matter most on their own, and in the pairs `also`.

    A column of whole numbers is first fitted as an amount. It also gets an effect for each value, as a code
    would, only if the residuals clearly call for that.
    """
    as_codes = [place for place, part in enumerate(encoding.parts) if encoding.reads_number_as_code(part)]
    sure, whole = [place for place in range(len(encoding.parts)) if place not in as_codes], design
    parts, design = encoding.parts, whole.select(sure)
    encoding = replace(encoding, parts=[parts[place] for place in sure])
    mains = [fit_shrunk(Likelihood(design, own), rounds=1) for own in sets]
    spans, strength = design.spans(), {}
    for name, places in encoding.groups().items():
        terms = np.concatenate([spans[place] for place in places])
        strength[name] = sum(
            fit.coefficients[terms] @ fit.information[np.ix_(terms, terms)] @ fit.coefficients[terms]
            for fit in mains
        )
    strongest = sorted(strength, key=lambda name: -strength[name])[:_PAIRED_COLUMNS]
    residuals = [
        Residuals(own.observed - fit.point.expected, fit.point.expected)
        for own, fit in zip(sets, mains, strict=True)
    ]
    also = [pair for pair in also if set(pair) <= set(strength)] + likely_products(
        encoding, design, residuals
    )
    pairs, blocks = find_pairs(encoding, stays, residuals, strongest, also, most)
    kept = sure + [place for place in as_codes if worth_adding(whole.select([place]), residuals)]
    encoding, design = (
        replace(encoding, parts=[parts[place] for place in kept]),
        whole.select(kept).joined(blocks),
    )
    fits = [
        fit_shrunk(Likelihood(design, own), rounds=1, start=fit) for own, fit in zip(sets, mains, strict=True)
    ]
    return JointFit(encoding.with_pairs(pairs), design, fits)


def searched_sets(stays: Stays, events: Sequence[Flags]) -> list[RiskSets]:
    """The risk sets on which columns and interactions are judged. Long stays would dominate plain ones."""
    return [risk_sets(stays, event, early=1) for event in events]


def fit_flexible(stays: Stays, encoding: Encoding, also: Iterable[tuple[str, str]] = ()) -> StayModel:
    """Each period of the stay gets coefficients of its own, but has too few events to estimate them all.

    So a period first weighs a few scores that were learnt from all the stays, which lets effects fade or
    reverse together. Single terms then move away from that only where the period's events call for it.
    """
    sets = searched_sets(stays, causes(stays))
    joint = fit_joint(encoding, encoding.design(stays.columns), stays, sets, also, _PAIRS)
    scores, hazards = HazardScores.fit(joint.design, stays), []

    def weighed(own: RiskSets, centre: Floats) -> Floats:
        likelihood = Likelihood(scores.unseen, own.reweighted(scores.set_aside))
        return fit_shrunk(likelihood, rounds=2, centre=centre, usual=_WEIGHT_SPREAD).coefficients

    for cause, event in enumerate(causes(stays)):
        # With few events the weights stay near these, which give the cause's plain Cox fit.
        weights = weighed(risk_sets(stays, event), np.diag(scores.spreads)[cause])
        spans = periods(stays, event, _PERIODS)
        for number, (span, usual) in enumerate(
            zip(spans, np.geomspace(*_TERM_SPREADS, len(spans)), strict=True)
        ):
            weights = weighed(span, _FADING * weights if number else weights)
            centre = scores.combined(weights)
            own = fit_shrunk(Likelihood(joint.design, span), rounds=1, centre=centre, usual=usual)
            hazards.append(Hazard(span, own.coefficients, cause > 0, weights @ scores.optimism))
    return StayModel.assemble(joint.encoding, joint.design, stays, hazards, scores.coefficients[0])
