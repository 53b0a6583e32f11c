"""The base of every typed result. results.json and its schema are written from these classes."""

import math
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator


class Record(BaseModel):
    """Takes numpy values too, and NaN as None. A field left at its default stays out of the JSON."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _from_numpy(cls, fields: Any) -> Any:
        return json_values(fields)

    @classmethod
    def extending(cls, *parts: "Record", **fields: Any) -> Self:
        """A record with the fields of `parts`, and these. Later ones replace earlier ones."""
        return cls(**({name: value for part in parts for name, value in part.given().items()} | fields))

    def given(self) -> dict[str, Any]:
        """The fields that were not left at their defaults."""
        return {name: value for name, value in self if name in self.model_fields_set}

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)


def json_values(value: Any) -> Any:
    """Arrays become lists, and a number that is not finite becomes None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): json_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_values(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
