"""The settings of a risk study that can have no effect."""

from collections.abc import Sequence
from typing import Any

from decursus.errors import InputError
from decursus.learners.catalogue import WITHOUT_MEASUREMENTS, model_named
from decursus.learners.recipes import filled
from decursus.study.schema import AttentionGroups, ModelSettings, RiskStudy, Table
from decursus.study.unused import tell_unused, without
from decursus.tables.unused import used_codes, used_settings

_OF_NETWORKS = ("hidden", "heads", "epochs", "batch_size", "learning_rate", "decorrelation", "device")


def used_tables(study: RiskStudy) -> RiskStudy:
    changes: dict[str, Any] = {
        "measurements": [used_settings(table, "measurements") for table in study.measurements],
        "codes": used_codes(study.codes),
    }
    if (subjects := study.subjects) is not None:
        if study.data is None and subjects.path is None and subjects.url is None:
            why = "without a `path`, its columns are read with the measurements"
            subjects = without(subjects, Table.model_fields, "subjects", why)
        if study.data is None and not (subjects.history or subjects.include or study.codes):
            why = "it is only for `history`, `include` and [[codes]]"
            subjects = without(subjects, ["admitted"], "subjects", why)
        changes["subjects"] = used_settings(subjects, "subjects")
    if study.data is not None and study.data.format != "meds":
        changes["data"] = without(study.data, ["labels"], "data", "this layout holds its own")
    return study.model_copy(update=changes)


def suited_model(study: RiskStudy) -> ModelSettings:
    """The study's model. With no measurements, the default does without its network."""
    settings = study.model
    if study.has_measurements or model_named(settings.name).network is None:
        return settings
    if settings.name != ModelSettings().name:
        raise InputError(
            f"`{settings.name}` reads series of measurements, and the study has none. Leave out `name` under "
            f"[model], or choose from {', '.join(WITHOUT_MEASUREMENTS)}."
        )
    if "name" in settings.model_fields_set:
        tell_unused("name", "model", "with no measurements, trees and regression are blended alone")
    return settings.model_copy(update={"name": WITHOUT_MEASUREMENTS[0]})


def used_attention(study: RiskStudy, model: ModelSettings) -> AttentionGroups | None:
    network = model_named(model.name).network
    if study.attention is None or (network is not None and network.attends):
        return study.attention
    tell_unused("by", "attention", f"`{model.name}` has no map of attention across variables")
    return None


def used_model_settings(settings: ModelSettings, names: Sequence[str]) -> ModelSettings:
    """`names` are the models to be fitted."""
    unused = [
        key for key in (*_OF_NETWORKS, "members", "max_items") if not any(_uses(name, key) for name in names)
    ]
    used = settings.model_copy(update={key: ModelSettings.model_fields[key].default for key in unused})
    written_by_runs = filled(used)  # a saved study has every default, needed or not
    for key in unused:
        if getattr(settings, key) not in (getattr(used, key), getattr(written_by_runs, key)):
            tell_unused(key, "model", f"it is not a setting of {' or '.join(f'`{name}`' for name in names)}")
    return used


def _uses(name: str, key: str) -> bool:
    if key in ("members", "max_items"):
        return (name == "score") == (key == "max_items")
    if (network := model_named(name).network) is None:
        return False
    return {"heads": network.has_heads, "decorrelation": network.decorrelates}.get(key, True)
