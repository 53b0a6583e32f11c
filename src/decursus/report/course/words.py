"""The results of a stay model with measurements, in plain words."""

from collections.abc import Iterator

from decursus.course.results import CourseFit, CourseResults, DayScores
from decursus.report.evidence import words as evidence
from decursus.report.risk import shapes
from decursus.report.risk.methods import model_used
from decursus.report.stay.words import for_whom, quality, with_outcome
from decursus.report.words.numbers import count, counted, listed, percent, score, short, tenths
from decursus.report.words.summary import (
    Summary,
    cautions,
    headline,
    opening,
    software,
    value_of,
)
from decursus.results.common import External

CLAIM = "Given two stays {tested}, the model picks the one with longer to go {often}."


def chance_name(column: str) -> str:
    """`left_1_day` is "leaving within 1 day"."""
    return column if column == "death" else f"leaving within {column.removeprefix('left_').replace('_', ' ')}"


def days_name(line: DayScores) -> str:
    if line.next_day is None:
        return f"{line.first_day} on"
    return (
        str(line.first_day)
        if line.next_day == line.first_day + 1
        else f"{line.first_day} to {line.next_day - 1}"
    )


def when(results: CourseResults) -> str:
    assert results.study.prediction is not None
    return results.study.prediction.schedule.words


def summarise(results: CourseResults) -> Summary:
    whom = list(for_whom(results))
    whom.insert(1, f"These lasted to a prediction, and had {count(results.cohort.predictions)} in all.")
    drivers = shapes.in_brief(results) if isinstance(results, CourseFit) and results.importance else ()
    parts = opening(results, quality(results, _errors(results)), whom, drivers, cautions(results))
    question = f"How long each patient has left to stay, from all records so far, predicted {when(results)}."
    return Summary(
        with_outcome(question, results),
        headline(results, "c_index", CLAIM),
        parts,
        " ".join(_methods(results)),
    )


def _errors(results: CourseResults) -> Iterator[str]:
    error, simple = (
        value_of(one.metrics, "mae_days") for one in (results, results.references["days_so_far"])
    )
    yield (
        f"The days left are off by {short(error)} on average, against {short(simple)} from the days so far "
        f"alone. Their 80% range, {tenths(value_of(results.metrics, 'range_days'))} days wide on average, "
        f"held {percent(value_of(results.metrics, 'coverage'))}."
    )
    aurocs = {name: value_of(one.metrics, "auroc") for name, one in results.chances.items()}
    if told := [f"{score(auroc)} for {chance_name(name)}" for name, auroc in aurocs.items() if auroc]:
        yield f"Its AUROC is {listed(told)}."


def _methods(results: CourseResults) -> Iterator[str]:
    cohort = results.cohort
    yield (
        f"We {'evaluated an existing' if isinstance(results, External) else 'developed a'} model of the "
        f"remaining {results.study.outcome_name or 'length of stay'}, predicted {when(results)}, in "
        f"{count(cohort.stays)} {'simulated ' if results.simulated else ''}admissions of "
        f"{count(cohort.patients)} patients ({count(cohort.predictions)} predictions; {count(cohort.died)} "
        f"stays ended in death and {count(cohort.censored)} were censored)."
    )
    yield results.export.description
    yield (
        f"Each prediction used {counted(cohort.baseline_columns, 'admission column')} and the records of "
        f"{counted(cohort.variables, 'variable')} up to its own time. No patient was left out for a missing "
        "predictor."
    )
    yield model_used(results.study, results.training)
    yield (
        "It gave the hazard of each way of leaving in successive intervals after the prediction. The days "
        "left, their range and the chances were all derived from that one curve."
    )
    if results.metrics:
        yield (
            f"Performance figures come from {results.validation.description}. We report Harrell's C-index of "
            "the expected days left, the mean absolute error of their median, the coverage of the 80% range, "
            "and each chance's AUROC and calibration, over all predictions and weighted for censoring. The "
            "95% intervals are percentiles of bootstrap resamples of whole patients."
        )
    else:
        yield "No admissions were held out, so performance was not measured."
    yield from evidence.methods(results)
    yield software(results)
