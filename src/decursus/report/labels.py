"""The study's words for its columns and variables. Pages show a labelled copy of the results."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

import polars as pl

from decursus.columns.names import YEARS_SINCE
from decursus.records import Record
from decursus.tables.text import fold_name

Shown = TypeVar("Shown")

# Fields of records, and columns of frames, by what they hold. A new one needs one of these names.
_NAMES = {"name", "column", "columns", "variable", "tokens", "leaves", "target", "model"}
_NAMES |= {"selected", "forced", "interactions", "added", "inseparable_from"}
_BY_NAME = {"left_out", "frequencies", "stand_ins", "scores"}
_MESSAGES = {"notices", "warnings", "description", "left_out", "step"}

_DERIVED = re.compile(r" = | \(|: | at baseline$")  # as in `culture = positive` and `admitted (weekday)`
_PRODUCT = re.compile(r"(.+) x (.+)(, per SD of each)")


class Labels:
    """
    >>> labels = Labels({"adm_dt": "Admission", "cr": "Creatinine", "cr2": "Creatinine"})
    >>> [labels.of(name) for name in ("ADM_DT (weekday)", "cr", "age")]
    ['Admission (weekday)', 'Creatinine (cr)', 'age']
    """

    def __init__(self, labels: Mapping[str, str]) -> None:
        own = {fold_name(name): (name, label.strip()) for name, label in labels.items() if label.strip()}
        # A chart would draw two rows of one name on top of each other.
        uses = Counter(label for _, label in own.values())
        self._labels = {
            key: label if uses[label] == 1 else f"{label} ({name})" for key, (name, label) in own.items()
        }

    def of(self, name: str) -> str:
        """For a column or variable, or an input that is made from one."""
        for end in (len(name), *reversed([found.start() for found in _DERIVED.finditer(name)])):
            if label := self._labels.get(fold_name(name[:end])):
                return label + name[end:]
        if name.startswith(YEARS_SINCE):
            return YEARS_SINCE + self.of(name.removeprefix(YEARS_SINCE))
        return name

    def applied(self, shown: Shown) -> Shown:
        """A copy of a record, frame or dataclass. Its study has no labels, so none is applied twice."""
        return self._within(shown, "") if self._labels else shown

    def _within(self, value: Any, field: str) -> Any:
        if isinstance(value, str):
            return self._text(value, field)
        if isinstance(value, list):
            return [self._within(item, field) for item in value]
        if isinstance(value, dict):
            return {
                self.of(key) if field in _BY_NAME else key: self._within(item, field)
                for key, item in value.items()
            }
        if isinstance(value, pl.DataFrame):
            named = [one for one in value if one.name in _NAMES and one.dtype == pl.String]
            return value.with_columns(
                one.replace({name: self.of(name) for name in one.drop_nulls().unique()}) for one in named
            )
        if field == "study":  # its other names are those of models and settings
            return value.model_copy(update={"outcome": self._outcome(value.outcome), "labels": {}})
        if isinstance(value, Record):
            return value.model_copy(
                update={key: self._within(one, key) for key, one in value.given().items()}
            )
        if is_dataclass(value) and not isinstance(value, type):
            return replace(
                value, **{one.name: self._within(getattr(value, one.name), one.name) for one in fields(value)}
            )
        return value

    def _outcome(self, outcome: Record | None) -> Record | None:
        return outcome and self._within(outcome, "").model_copy(update={"name": dict(outcome)["name"]})

    def _text(self, text: str, field: str) -> str:
        if field in _NAMES:
            return self.of(text)
        if field == "term" and (product := _PRODUCT.fullmatch(text)):
            return f"{self.of(product[1])} x {self.of(product[2])}{product[3]}"
        if field in _MESSAGES:
            return re.sub(r"`([^`]+)`", self._beside_name, text)
        return text

    def _beside_name(self, quoted: re.Match[str]) -> str:
        """A message may ask for a change to the study, which needs the name."""
        label = self.of(quoted[1])
        return quoted[0] if fold_name(label) == fold_name(quoted[1]) else f"{label} ({quoted[0]})"
