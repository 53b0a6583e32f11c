"""What each chosen column does, for a run's results."""

from decursus.stay.data.spelling import Spelling
from decursus.stay.data.stays import Stays
from decursus.stay.explain.effects import effects_in_days
from decursus.stay.explain.hazard_ratios import hazard_ratios
from decursus.stay.explain.results import ColumnEffects, Effect, Shape
from decursus.stay.explain.what_if import WhatIf
from decursus.stay.hazards.model import StayModel


def column_effects(model: StayModel, training: Stays, new: Stays | None, spelling: Spelling) -> ColumnEffects:
    """`new` are stays that this model's selection never saw."""
    what_if = WhatIf(model, training)
    ratios = hazard_ratios(what_if, training, new, spelling)
    effects = effects_in_days(what_if, training, spelling)
    shapes = [_shape(effect) for effect in effects if effect.kind == "number" and len(effect.points) > 2]
    return ColumnEffects.extending(ratios, effects=effects, shapes=shapes)


def _shape(effect: Effect) -> Shape:
    return Shape(
        column=effect.column,
        x=[point.value for point in effect.points],
        days=[point.days for point in effect.points],
        hazard_ratio=[point.hazard_ratio for point in effect.points],
    )
