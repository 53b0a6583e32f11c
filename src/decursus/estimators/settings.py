"""Checks of an estimator's settings. As scikit-learn asks, they are made at `fit`."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from decursus.errors import InputError

S = TypeVar("S", bound=BaseModel)


def as_section(section: type[S], settings: dict[str, Any]) -> S:
    """For the settings that a study file has too."""
    try:
        return section.model_validate(settings)
    except ValidationError as error:
        raise InputError("; ".join(f"`{each['loc'][0]}`: {each['msg']}" for each in error.errors())) from None


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise InputError(f"`{name}` must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_share(name: str, value: float, example: float) -> None:
    if not 0 < value < 1:
        raise InputError(f"`{name}` must be between 0 and 1, such as {example}, not {value}.")
