"""The sentences of the page for the ward round."""

from collections.abc import Mapping
from datetime import date, datetime

from decursus.report.risk.methods import outcome_and_time
from decursus.report.words.numbers import short
from decursus.results.settings import SharedStudy
from decursus.study.now import Moment
from decursus.study.schema import Study


def moment(now: Moment, studies: Mapping[str, Study]) -> str:
    if isinstance(now, datetime):
        return f"{now:%H:%M} on {now:%A} {now.day} {now:%B %Y}"
    return f"{short(now)} {next(iter(studies.values())).time_unit or ''}".strip()


def day(when: date, today: date) -> str:
    ahead = (when - today).days
    return {0: "Today", 1: "Tomorrow"}.get(ahead) or f"{when:%a} {when.day} {when:%b}" + (
        f" {when.year}" if ahead > 300 else ""
    )


def about(studies: Mapping[str, Study]) -> str:
    if (study := studies.get("risk")) is None:
        return "Those who are likely to leave soonest come first."
    keys = study.model_dump(include={"data", "outcome", "prediction"}, exclude_none=True)
    return f"Ranked by the risk {outcome_and_time(SharedStudy(**keys))}."
