"""ConCare's own view of itself: decay rates, and attention across variables in groups of patients."""

from collections.abc import Iterator, Mapping

import numpy as np

from decursus.arrays import Array, Flags
from decursus.cohort.cohort import Cohort
from decursus.cohort.inputs import baseline_columns
from decursus.cohort.risk_data import RiskData
from decursus.evaluation.privacy import MIN_PATIENTS, count_patients, is_few
from decursus.evaluation.subgroups import groups_of
from decursus.learners.ensemble import RiskModel
from decursus.risk.explain.attention_groups import named_groups
from decursus.risk.explain.results import (
    AttentionFindings,
    AttentionMaps,
    AttentionPanel,
    Decay,
    Reliance,
    RelianceContrast,
)
from decursus.running.jobs import seed_for

MOST_VARIABLES, MOST_HEADS, MOST_ROWS = 12, 8, 300


def attention_findings(model: RiskModel, data: RiskData, found: Reliance) -> AttentionFindings:
    """`found` is what withholding showed; it picks the variables and the groups that are worth drawing.

    Heads have no order that carries from one fit to another, so all of this is read from the saved model.
    """
    if not model.attends:
        return AttentionFindings(decay=[], attention=None)
    from decursus.learners.network.attention import attention, decay_rates  # loads torch

    cohort, seed = data.cohort, data.study.validation.seed
    ranked = [line.name for line in found.importance if line.kind == "measured"]
    rates = decay_rates(model, cohort)
    decay = [Decay(name=name, rate=rates[name]) for name in ranked]
    rows = cohort.labelled
    patients = cohort.patients_of(rows)
    named = named_groups(data)
    for groups in [named] if named else _pairs(cohort, found.contrasts, data.subgroups):
        if all(count_patients(patients[chosen]) >= MIN_PATIENTS for chosen in groups.values()):
            break
    else:
        return AttentionFindings(decay=decay, attention=None)
    random = np.random.default_rng(seed_for(seed, "attention"))
    # The count of the few who are in no group could be had by subtraction.
    outside, event = ~np.any([*groups.values()], axis=0), cohort.labels[rows] == 1
    revealing = any(is_few(patients[outside & side]) for side in (event, ~event))
    panels = []
    for name, chosen in groups.items():
        sample = np.sort(random.permutation(rows[chosen])[:MOST_ROWS])
        seen = attention(model, cohort, sample)
        places = [seen.tokens.index(line.name) for line in decay[:MOST_VARIABLES]]
        places.append(len(seen.tokens) - 1)
        weights = np.asarray(seen.across, np.float64)[:MOST_HEADS][:, places][:, :, places]
        count = None if revealing else count_patients(cohort.patients_of(sample))
        panels.append(AttentionPanel(name=name, patients=count, weights=weights.round(5).tolist()))
    tokens = [seen.tokens[place] for place in places]
    return AttentionFindings(
        decay=decay, attention=AttentionMaps(tokens=tokens, of=len(seen.tokens), groups=panels)
    )


def _pairs(
    cohort: Cohort, contrasts: list[RelianceContrast], subgroups: Mapping[str, Array]
) -> Iterator[dict[str, Flags]]:
    """Pairs of groups among the labelled rows, the most telling first."""
    rows = cohort.labelled
    subjects, event = cohort.point_subjects[rows], cohort.labels[rows] == 1
    columns = baseline_columns(cohort, cohort.baseline) | dict(subgroups)
    wanted = [(found.column, [group.level for group in found.groups]) for found in contrasts]
    for column, preferred in [*wanted, *((name, []) for name in [*subgroups, *columns])]:
        groups = groups_of(columns[column][subjects], cohort.patients[subjects], parts=2)
        named = [level for level in groups if not level.startswith("(")]
        levels = sorted(named, key=lambda level: level not in preferred)[:2]
        if len(levels) == 2:
            yield {f"With the event, where {column} is {level}": groups[level] & event for level in levels}
    yield {"With the event": event, "Without the event": ~event}
