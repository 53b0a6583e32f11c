"""A setting that cannot have any effect gets a notice, and is left out of the study that a run saves."""

from collections.abc import Iterable
from typing import TypeVar

from decursus.notices import notice
from decursus.study.schema import Section, Validation

AnySection = TypeVar("AnySection", bound=Section)


def without(section: AnySection, keys: Iterable[str], heading: str, why: str) -> AnySection:
    """The section with these keys at their defaults."""
    defaults = {key: type(section).model_fields[key].default for key in keys}
    unused = {key: default for key, default in defaults.items() if getattr(section, key) != default}
    for key in unused:
        tell_unused(key, heading, why)
    return section.model_copy(update=unused)


def tell_unused(key: str, heading: str, why: str) -> None:
    notice(f"`{key}` under [{heading}] has no effect: {why}.")


def used_validation(validation: Validation) -> Validation:
    if validation.test != 0:
        return validation
    return without(
        validation, ["subgroups", "scores", "profile"], "validation", "nobody is held out to measure"
    )
