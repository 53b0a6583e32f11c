"""A stay model's results in plain words."""

from collections.abc import Iterator

from decursus.course.results import CourseResults
from decursus.report.evidence import words as evidence
from decursus.report.stay import effects
from decursus.report.words.numbers import count, counted, listed, percent, short, tenths
from decursus.report.words.summary import (
    Summary,
    against_development,
    cautions,
    headline,
    opening,
    software,
    subgroup_range,
    value_of,
)
from decursus.results.common import External
from decursus.stay.explain.results import HazardRatio
from decursus.stay.results import StayFit, StayResults

QUESTION = "How long each patient will stay, from what is known at admission."
CLAIM = "Given two stays {tested}, the model picks the longer one {often}."


def summarise(results: StayResults) -> Summary:
    drivers = _drivers(results) if isinstance(results, StayFit) else ()
    good = quality(results, _errors(results))
    parts = opening(results, good, for_whom(results), drivers, _cautions(results))
    question = with_outcome(QUESTION, results)
    return Summary(question, headline(results, "c_index", CLAIM), parts, " ".join(_methods(results)))


def with_outcome(question: str, results: StayResults | CourseResults) -> str:
    name = results.study.outcome_name
    return f"{question} The outcome is {name}." if name else question


def _cautions(results: StayResults) -> Iterator[str]:
    if results.selected and not isinstance(results, External):
        yield "The figures hold only if each chosen column is known at admission."
    yield from cautions(results)
    if results.metrics and not results.cohort.clustered:
        yield "No `patient` column was named, so each stay counts as a different patient."


def quality(results: StayResults | CourseResults, errors: Iterator[str]) -> Iterator[str]:
    """`errors` are read only where something was scored."""
    if value_of(results.metrics, "mae_days") is None:
        yield "Hold out some stays, or validate the model on another cohort, before using it."
        return
    yield from against_development(results, "c_index")
    yield from evidence.in_brief(results)
    yield from errors


def _errors(results: StayResults) -> Iterator[str]:
    error, simple = (
        value_of(one.metrics, "mae_days") for one in (results, results.references["median_stay"])
    )
    yield (
        f"Its predictions are off by {short(error)} days on average, against {short(simple)} for guessing "
        "the median stay for everyone."
    )
    yield (
        f"Its 80% range, {tenths(value_of(results.metrics, 'range_days'))} days wide on average, held "
        f"{percent(value_of(results.metrics, 'coverage'))} of stays."
    )


def for_whom(results: StayResults | CourseResults) -> Iterator[str]:
    cohort = results.cohort
    whose = f" of {counted(cohort.patients, 'patient')}" if cohort.patients < cohort.stays else ""
    median = "" if cohort.median_days is None else f", with a median of {short(cohort.median_days)} days"
    endings = [f"{count(cohort.died)} ended in death"] if _knows_deaths(results) else []
    if cohort.censored:
        endings.append(f"{count(cohort.censored)} had no known end")
    ended = f"; {' and '.join(endings)}" if endings else ""
    yield f"{counted(cohort.stays, 'stay')}{whose}{median}{ended}."
    if results.export and results.export.kind:
        yield results.export.description
    if not _knows_deaths(results):
        yield "The study names no deaths, so any stay that ended in one counts as a discharge."
    if results.metrics:
        yield f"Figures come from {results.validation.description}."
        yield from subgroup_range(results, "c_index")


def _knows_deaths(results: StayResults | CourseResults) -> bool:
    return bool(results.cohort.died or (results.study.outcome and results.study.outcome.died))


def _drivers(results: StayFit) -> Iterator[str]:
    if not (chosen := results.selected):
        yield "No column helped enough to be chosen, so everyone gets the same prediction."
        return
    yield f"It uses {counted(len(chosen), 'column')}: {listed(chosen, 10)}."
    yield from effects.in_brief(results)
    if fragile := [name for name in chosen if results.frequencies.get(name, 1) < 0.5]:
        yield f"Another sample might well not choose {listed(fragile, 4)}."


def term_name(line: HazardRatio) -> str:
    name = line.term if line.term.startswith(f"{line.column} x ") else f"{line.column}: {line.term}"
    if line.turns or line.bends:
        return f"{name} (not a slope: it {'turns' if line.turns else 'bends'})"
    return name


def _methods(results: StayResults) -> Iterator[str]:
    cohort, external = results.cohort, isinstance(results, External)
    whose = f"of {count(cohort.patients)} patients" if cohort.clustered else "taken as independent"
    if _knows_deaths(results):
        endings = f"{count(cohort.discharged)} discharged alive, {count(cohort.died)} deaths"
        models = "Discharge and death were competing causes in cause-specific Cox models"
    else:
        endings = f"{count(cohort.discharged)} ended"
        models = "Deaths were not told apart from discharges. We used Cox regression"
    yield (
        f"We {'evaluated an existing' if external else 'developed a'} model of "
        f"{results.study.outcome_name or 'length of stay'} in "
        f"{count(cohort.stays)} {'simulated ' if results.simulated else ''}admissions {whose} "
        f"({endings}, {count(cohort.censored)} censored)."
    )
    if results.export:
        yield results.export.description
    if results.extrapolates:
        yield (
            f"Days after day {short(results.horizon_days)} were extrapolated from log-normal and Weibull "
            "tails of the training stays, averaged by their likelihood."
        )
    yield (
        f"{models} with Efron's method for ties. No admission was left out for a missing predictor: missing "
        "values had their own level or indicator."
    )
    if isinstance(results, StayFit):
        yield from _selection(results)
    yield f"The model uses {listed(results.selected, 60) or 'no column'}."
    if results.metrics:
        yield (
            f"Performance figures come from {results.validation.description}. We report Harrell's "
            "C-index of the expected stay, the mean absolute error and the coverage of the 80% range, the "
            "last two weighted for censoring by Kaplan-Meier. The 95% intervals are percentiles of "
            "bootstrap resamples of "
            f"{'whole patients' if cohort.clustered else 'admissions'}."
        )
    else:
        yield "No admissions were held out, so performance was not measured."
    yield from evidence.methods(results)
    yield software(results)


def _selection(results: StayFit) -> Iterator[str]:
    criterion = results.criterion.upper()
    if results.recipe == "paper":
        yield (
            "Columns were screened by FS-OPA (Kharrat et al., PLoS ONE 2020), which compares phylograms of "
            f"the columns in short and long stays, then added by forward selection on {criterion}. We chose "
            f"the elbow of the front of model size against {criterion}."
        )
    else:
        yield (
            "Candidate sets of columns came from FS-OPA's phylograms (Kharrat et al., PLoS ONE 2020; with a "
            "distance from joint counts in place of gzip), forward selection and an OPA search. Model size "
            "was chosen by cross-validation within the training data, with the search repeated in each fold. "
            "Further columns were added where their Bayes factors passed a false discovery rate of 5%. "
            "Splines and interactions were considered, and effects could change during the stay."
        )
    if results.validation.kind == "folds":
        yield "Selection was repeated in every fold, and the final model was fitted again on all admissions."
    if results.hazard_ratios:
        yield (
            "Hazard ratios were estimated again on the held-out admissions"
            if results.hazard_ratio_source == "held_out"
            else "Hazard ratios come from the training data and do not allow for the selection"
        ) + (", with standard errors clustered by patient." if results.cohort.clustered else ".")
