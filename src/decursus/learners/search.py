"""The grid search that each network of a comparison gets, inside its training patients."""

from itertools import product

from decursus.arrays import Ints
from decursus.cohort.cohort import Cohort
from decursus.learners.catalogue import model_named
from decursus.learners.ensemble import make_model
from decursus.learners.recipes import filled
from decursus.running.jobs import Runner
from decursus.study.schema import ModelSettings

SEARCHED = ("hidden", "learning_rate")


def grid(settings: ModelSettings) -> list[ModelSettings]:
    """The recipe's own point first. What the study sets is not searched.

    `concare` stays the model that `fit` gives. Trees and the regression tune themselves as they learn.
    """
    if model_named(settings.name).learners != ("network",):
        return [filled(settings)]
    usual = filled(settings)
    assert usual.hidden and usual.learning_rate, "the recipe fills these in"
    other_rate = usual.learning_rate * (3 if settings.recipe == "paper" else 0.4)
    sizes = [settings.hidden] if settings.hidden else [usual.hidden, 2 * usual.hidden]
    rates = (
        [settings.learning_rate] if settings.learning_rate else [usual.learning_rate, round(other_rate, 6)]
    )
    return [
        usual.model_copy(update=dict(zip(SEARCHED, point, strict=True))) for point in product(sizes, rates)
    ]


def trial(cohort: Cohort, settings: ModelSettings, train: Ints, tuning: Ints | None, seed: int) -> float:
    """One network's lowest loss on the patients that it set aside. With one seed, those are the same."""
    model = make_model(settings.model_copy(update={"members": 1})).fit(cohort, train, seed, Runner(1), tuning)
    return min(epoch.validation_loss for epoch in model.training.members[0].epochs)
