"""Every risk model, by its name in a study, and the learners that it is made of.

A learner is imported when it is first used, as torch is slow to load.
"""

from pkgutil import resolve_name
from typing import NamedTuple

from decursus.errors import InputError, did_you_mean
from decursus.learners.learner import Learner
from decursus.networks.catalogue import NETWORKS, Architecture


class Model(NamedTuple):
    title: str  # in a table
    phrase: str  # in a methods paragraph, after "The model was"
    learners: tuple[str, ...]  # in the tuned recipe, the last is taught by those before it
    network: Architecture | None = None
    shares: tuple[float, ...] = ()  # of the blend, where they are not the learners' usual ones
    by_period: bool = False  # whether effects may change from one period to the next

    @property
    def has_kernels(self) -> bool:
        """Whether its network is ConCare whole, which runs without torch and whose attention can be read."""
        return self.network is not None and self.network.attends


_LEARNERS = {
    "trees": "summary_learners:Trees",
    "logistic": "summary_learners:Logistic",
    "timing": "summary_learners:Timing",
    "points": "score.learner:PointsScore",
    "network": "network.learner:NetworkLearner",
}

# The first is the default.
MODELS = {
    "concare": Model(
        "ConCare, as `fit` gives it",
        "ConCare (Ma et al., AAAI 2020), which reads each variable's irregular series with its own recurrent "
        "network and time-aware attention, and relates the variables by self-attention",
        ("trees", "logistic", "network"),
        NETWORKS["concare-net"],
    ),
    **{name: Model(kind.title, f"the {name} network", ("network",), kind) for name, kind in NETWORKS.items()},
    "blend": Model(
        "Trees and regression, blended",
        "a calibrated blend of gradient-boosted trees and penalised logistic regression",
        ("trees", "logistic"),
        shares=(0.6, 0.4),
        by_period=True,
    ),
    "trees": Model("Boosted trees", "gradient-boosted trees", ("trees",)),
    "logistic": Model("Logistic regression", "penalised logistic regression", ("logistic",)),
    "score": Model(
        "Points score",
        "a points score (items chosen by forward selection and exchange in a ridge logistic regression, "
        "rounded to whole points, with each total's risk from a discrete-time hazard model)",
        ("points",),
    ),
}


# Networks read series, so a study with no measurements has only these. The first is then the default.
WITHOUT_MEASUREMENTS = [name for name, model in MODELS.items() if model.network is None]
# A score's table is of risks, so it cannot give the days left in a stay.
FOR_DAYS_LEFT = [name for name in MODELS if name != "score"]


def model_named(name: str) -> Model:
    if name not in MODELS:
        raise InputError(
            f"`name` under [model] must be one of {', '.join(MODELS)}.{did_you_mean(name, MODELS)}"
        )
    return MODELS[name]


def learner_of(kind: str) -> type[Learner]:
    return resolve_name(f"decursus.learners.{_LEARNERS[kind]}")
