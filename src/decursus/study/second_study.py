"""What a study that names new data may not change: a run has settled its question and its model."""

from collections.abc import Iterator, Mapping
from typing import Any

from decursus.errors import InputError
from decursus.study.durations import hours_in
from decursus.study.lists import as_list
from decursus.study.load import StudySource, keys_of, name_of, read_keys
from decursus.study.schema import Study
from decursus.study.unused import tell_unused

_SPLITS = ("test", "folds", "after", "column", "held_out")
_QUESTION = (("prediction", "at"), ("prediction", "until"), ("outcome", "within"), ("outcome", "when"))


def require_same_question(saved: Study, source: StudySource) -> None:
    """Figures for one time or horizon must not be taken for those of another."""
    for heading, key, asked, own in _other_questions(keys_of(saved), read_keys(source)):
        raise InputError(
            f"{name_of(source)} has `{key}` = {_quoted(asked)} under [{heading}], but the run was fitted "
            f"with {_quoted(own)}. Remove `{key}` to validate the run as it is, or fit a new model."
        )


def tell_of_settled(saved: Study, source: StudySource) -> None:
    """A notice for each setting that differs from the run's and will not be followed."""
    keys, other = keys_of(saved), read_keys(source)
    for heading, key, _, own in _other_questions(keys, other):
        tell_unused(key, heading, f"the run was fitted with {_quoted(own)}")
    for heading in ("model", "selection"):
        for key, value in _section(other, heading).items():
            if as_list(value) != as_list(_section(keys, heading).get(key)):
                tell_unused(key, heading, "the run's model is used as it is")


def tell_of_splits(saved: Study, second: Study) -> None:
    for key in _SPLITS:
        if getattr(second.validation, key) not in (None, getattr(saved.validation, key)):
            tell_unused(key, "validation", "`validate` scores every row. To choose some, use `query`")


def _other_questions(
    keys: Mapping[str, Any], other: Mapping[str, Any]
) -> Iterator[tuple[str, str, Any, Any]]:
    for heading, key in _QUESTION:
        if heading == "prediction" and heading not in keys:  # a layout listed the run's prediction times
            continue
        asked, own = _section(other, heading).get(key), _section(keys, heading).get(key)
        if asked is not None and _spans(asked) != _spans(own):
            yield heading, key, asked, own


def _section(keys: Mapping[str, Any], heading: str) -> Mapping[str, Any]:
    return section if isinstance(section := keys.get(heading), Mapping) else {}


def _spans(written: Any) -> set[object]:
    """In a form in which "2 days" is "48 hours"."""

    def span(text: str) -> object:
        try:
            return round(hours_in(text), 6), "visit" in text
        except ValueError:
            return " ".join(text.split())

    return {span(str(one).lower()) for one in as_list(written)}


def _quoted(written: Any) -> str:
    return "none" if written is None else ", ".join(f'"{one}"' for one in as_list(written))
