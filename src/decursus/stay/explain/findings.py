"""What each chosen column does, as plain values for a run's results."""

from typing import Any

from decursus.evaluation.privacy import count_patients
from decursus.evaluation.sample_size import enough_events
from decursus.stay.data.spelling import Spelling
from decursus.stay.data.stays import Stays
from decursus.stay.explain.effects import effects_in_days
from decursus.stay.explain.hazard_ratios import hazard_ratios
from decursus.stay.hazards.model import StayModel


def model_results(
    model: StayModel, training: Stays, new: Stays | None, tested: Stays | None, spelling: Spelling
) -> dict[str, Any]:
    """`new` are stays that this model's selection never saw; `tested` are those behind the metrics."""
    ratios, effects = (
        hazard_ratios(model, training, new, spelling),
        effects_in_days(model, training, spelling),
    )
    tested_events = None if tested is None else count_patients(tested.patients[tested.ended])
    training_events = count_patients(training.patients[training.discharged])
    return {
        "horizon_days": model.horizon,
        "events": enough_events(training_events, len(ratios["rows"]), tested_events),
        "hazard_ratios": ratios["rows"],
        "hazard_ratio_source": "training" if ratios["ignores_selection"] else "held_out",
        "proportional_hazards": ratios["proportional_hazards"],
        "effects": effects,
        "shapes": [
            _shape(effect) for effect in effects if effect["kind"] == "number" and len(effect["points"]) > 2
        ],
    }


def _shape(effect: dict[str, Any]) -> dict[str, Any]:
    x, days, ratios = (
        [point[key] for point in effect["points"]] for key in ("value", "days", "hazard_ratio")
    )
    return {"column": effect["column"], "x": x, "days": days, "hazard_ratio": ratios}
