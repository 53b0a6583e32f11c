"""The methods paragraph of a risk study."""

from collections.abc import Iterator

from decursus.learners.catalogue import MODELS
from decursus.learners.log import TrainingLog
from decursus.report.evidence import words as evidence
from decursus.report.risk import censoring
from decursus.report.words.numbers import count, counted, listed
from decursus.report.words.summary import software
from decursus.results.common import External
from decursus.results.settings import SharedOutcome, SharedStudy
from decursus.risk.results import RiskFit, RiskResults

TEACHERS = {"trees": "gradient-boosted trees", "logistic": "logistic regression"}


def outcome_and_time(study: SharedStudy) -> str:
    """Goes on from the words "the risk"."""
    outcome, prediction = study.outcome, study.prediction
    if not outcome or not prediction:
        layout = f"the {study.data and study.data.format} layout defines"
        return (
            f"of {study.outcome_name}, as {layout} it"
            if study.outcome_name
            else f"of the outcome that {layout}"
        )
    event = f"of {study.outcome_name}" if study.outcome_name else " or ".join(_events(outcome))
    within = [outcome.within] if isinstance(outcome.within, str) else outcome.within
    horizon = f" within {listed(within)}" if within else ""
    return f"{event}{horizon}, predicted {prediction.schedule.words}"


def _events(outcome: SharedOutcome) -> Iterator[str]:
    if outcome.readmitted:
        yield "of readmission or death" if outcome.or_death else "of readmission"
    if outcome.variable:
        yield f"that {outcome.variable} meets “{outcome.when}”"
    if outcome.column:
        values = " or ".join(f"“{value}”" for value in outcome.event)
        yield f"that {outcome.column} is {values}" if values else f"of {outcome.column}"


def _definition(outcome: SharedOutcome) -> Iterator[str]:
    if outcome.readmitted:
        yield (
            "A readmission was the patient's next admission in the data. Stays that ended in death, or while "
            "another went on, were left out."
        )
        if outcome.died_on and not outcome.or_death:
            yield "Death was a competing event."
    if outcome.variable:
        yield (
            f"The event was the first record of {outcome.variable} that met “{outcome.when}”. No prediction "
            "was made at or after that record."
        )


def methods(results: RiskResults) -> str:
    return " ".join(_sentences(results))


def _sentences(results: RiskResults) -> Iterator[str]:
    cohort, external = results.cohort, isinstance(results, External)
    censored = f", {count(cohort.censored)} censored before the horizon" if cohort.censored else ""
    yield (
        f"We {'evaluated an existing' if external else 'developed a'} model for the risk "
        f"{outcome_and_time(results.study)}, in {count(cohort.patients)} "
        f"{'simulated ' if results.simulated else ''}patients ({count(cohort.predictions)} "
        f"predictions, {count(cohort.events)} with the event{censored})."
    )
    if results.study.outcome:
        yield from _definition(results.study.outcome)
    if cohort.censored:
        yield "Ends other than the event and censoring were treated as competing events."
    inputs = counted(cohort.baseline_columns, "baseline column")
    if cohort.variables:
        inputs += f" and the records of {counted(cohort.variables, 'variable')} up to its own time"
    yield f"Each prediction used {inputs}. No patient was left out for a missing predictor."
    tables = [results.study.subjects, *results.study.measurements]
    if cohort.patients == cohort.subjects and not any(table and table.patient for table in tables):
        yield f"Each {'id' if cohort.variables else 'row'} was taken to be a different patient."
    yield model_used(results.study, results.training, cohort.variables > 0)
    if not results.tested:
        yield "No patients were held out, so performance was not measured."
    else:
        yield (
            "The saved model was applied unchanged to every prediction with follow-up."
            if external
            else f"Performance figures come from {results.validation.description}; no patient was in "
            "both training and test data. Scaling, early stopping and calibration used no test patient."
        )
        if results.validation.kind == "folds":
            yield "Out-of-fold predictions were pooled, and the final model was fitted again on all patients."
        yield (
            "We report the area under the ROC curve, average precision, the Brier score, calibration slope "
            "and intercept, and net benefit. The 95% intervals are percentiles of bootstrap resamples of "
            "whole patients; those for calibration use standard errors clustered by patient."
        )
        yield from _censoring(results)
    if labels := [reference.label.lower() for reference in results.references.values()]:
        yield f"Reference models ({'; '.join(labels)}) were fitted and tested on the same patients."
    if columns := list(dict.fromkeys(line.column for line in results.subgroups)):
        yield f"Performance was also measured by {listed(columns)}."
    yield from evidence.methods(results)
    if isinstance(results, RiskFit) and results.importance:
        who = "held-out" if results.tested else "training"
        yield (
            "Importance is the mean absolute change in predicted risk when an input is withheld, net of the "
            f"median change in log odds, in a random sample of {count(results.explained_patients)} {who} "
            "patients."
        )
    yield software(results)


def _censoring(results: RiskResults) -> Iterator[str]:
    if results.censoring:
        yield from censoring.methods(results.censoring)
    later = [scores.censoring for scores in list(results.horizons.values())[1:] if scores.censoring]
    if later and results.censoring:
        yield "Weights were estimated afresh for each later horizon."
    elif later:
        yield "Nobody was censored before the first horizon, so what follows is for a later one."
        yield from censoring.methods(later[0])


def model_used(study: SharedStudy, training: TrainingLog, has_variables: bool = True) -> str:
    settings = study.model
    assert settings is not None, "a study with measurements has a [model]"
    name = settings.name
    text = f"The model was {MODELS[name].phrase}"
    if MODELS[name].network is None:
        return text + (" on summaries of each variable's records." if has_variables else ".")
    given = {"hidden": settings.hidden, "heads": settings.heads, "members": settings.members}
    sizes = [f"{key} = {size}" for key, size in given.items() if size]
    text += f" ({', '.join([settings.recipe + ' recipe', *sizes])})."
    if settings.recipe == "tuned" and name.startswith("concare") and name != "concare-mc":
        text += " Unlike in the paper, each variable's vector also held the age and value of its last record."
    if teachers := [TEACHERS[kind] for kind in training.weights if kind in TEACHERS]:
        text += (
            f" Its networks also learned from the cross-fitted predictions of {listed(teachers)}, and were "
            "blended with those models. The blend was calibrated."
        )
    return text
