"""What makes censoring likelier: a Cox model, on the columns that clearly matter to it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from decursus.arrays import Array, Floats, Ints
from decursus.cox.design import Block, Design
from decursus.cox.fit import fit_cox
from decursus.cox.forward import Subsets
from decursus.cox.risksets import RiskSets
from decursus.evaluation.outcomes import Outcomes
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients

# Each is made on demand, to spare memory: floats with NaN for missing, or integers for a category's levels.
Columns = dict[str, Callable[[], Array]]

_MOST_ROWS, _MOST_CHOSEN, _MOST_LEVELS = 20_000, 8, 20
_BAND_EDGES = (0.2, 0.4, 0.6, 0.8)


def allowing_for(columns: Columns, outcomes: Outcomes) -> tuple[Outcomes, list[str]]:
    """The outcomes with each row's own chance of censoring, and the columns that it depends on."""
    rows = np.arange(0, len(outcomes), 1 + len(outcomes) // _MOST_ROWS)
    sample = outcomes.take(rows)
    censored_patients = count_patients(sample.patients[sample.censored])
    if censored_patients < MIN_PATIENTS:
        return outcomes, []
    offered = {
        (name, form): _at(block, rows)
        for name, column in columns.items()
        for form, block in enumerate(_forms(column()))
    }
    if not offered:
        return outcomes, []
    # A patient is censored once, however many rows show it, so the rows are weighed down to one a patient.
    worth = np.full(len(rows), censored_patients / sample.censored.sum())
    sets, design = (
        RiskSets(sample.order, sample.censored, weights=worth),
        Design.of([*offered.values()], len(rows)),
    )
    places = _clearly_related(design, sets)
    if not places:
        return outcomes, []
    chosen = [list(offered)[place] for place in places]
    whole = Design.of([_forms(columns[name]())[form] for name, form in chosen], len(outcomes))
    score = whole.times(fit_cox(design.select(places), sets).coefficients)
    return replace(outcomes, censoring_score=score), list(dict.fromkeys(name for name, _ in chosen))


def _clearly_related(design: Design, sets: RiskSets) -> list[int]:
    """Forward selection by BIC, with a further cost for the number of blocks tried (the extended BIC)."""
    blocks = range(len(design.widths))
    subsets = Subsets(design, [[block] for block in blocks], sets, "bic")
    path = subsets.forward(blocks, most=_MOST_CHOSEN)
    scores = np.array([subsets.score([]), *(score for _, score in path)])
    steps = np.argmin(scores + 2 * np.log(len(blocks)) * np.arange(len(scores)))
    return [block for block, _ in path[:steps]]


def _forms(values: Array) -> list[Block]:
    """A category's levels. A number as a straight line, and as bands in case its effect is not straight."""
    if values.dtype.kind != "f":
        return _levels(values)
    missing = np.isnan(values)
    if missing.all():
        return []
    known = values[~missing].astype(np.float64)
    low, middle, high = np.quantile(known, [0.05, 0.5, 0.95])
    if low == high:  # nearly always one value
        return _levels(np.where(missing, 2, values != middle))
    # Far outliers are pulled in, or one of them could get an enormous weight.
    line: Floats = np.where(missing, middle, values.clip(2 * low - high, 2 * high - low)) - middle
    bands = np.where(missing, -1, np.searchsorted(np.quantile(known, _BAND_EDGES), values))
    return [Block(line[None], missing.astype(np.int64), int(missing.any())), *_levels(bands)]


def _levels(values: Ints) -> list[Block]:
    """The commonest level is the reference, and the rarest are pooled. A constant gives no block."""
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    codes = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), _MOST_LEVELS)[level]
    return [Block(codes=codes, levels=int(codes.max()))] if len(counts) > 1 else []


def _at(block: Block, rows: Ints) -> Block:
    values = None if block.values is None else block.values[:, rows]
    return Block(values, None if block.codes is None else block.codes[rows], block.levels)
