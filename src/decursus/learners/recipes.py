"""What each recipe sets where the study is silent."""

from decursus.errors import InputError
from decursus.learners.catalogue import model_named
from decursus.study.schema import ModelSettings

_SHARED = {"hidden": 32, "decorrelation": 1.0}
_NETWORK = {
    "paper": _SHARED | {"members": 1, "epochs": 100, "batch_size": 256, "learning_rate": 1e-3},
    "tuned": _SHARED | {"members": 4, "epochs": 20, "batch_size": 128, "learning_rate": 5e-3},
}


def filled(settings: ModelSettings) -> ModelSettings:
    """The settings with every default of their model and recipe written out."""
    defaults: dict[str, float] = {"max_items": 8} if settings.name == "score" else {"members": 4}
    if model_named(settings.name).network:
        defaults = dict(_NETWORK[settings.recipe])
        hidden = settings.hidden or int(defaults["hidden"])
        defaults["heads"] = max(heads for heads in (1, 2, 4) if hidden % heads == 0)
        if hidden % (settings.heads or 1):
            raise InputError(f"In [model], `heads` ({settings.heads}) must divide `hidden` ({hidden}).")
    return settings.model_copy(update={k: v for k, v in defaults.items() if getattr(settings, k) is None})
