"""A risk model's results in plain words."""

from collections.abc import Iterator
from statistics import NormalDist

from decursus.evaluation.results import Estimate, Estimates
from decursus.report.evidence import words as evidence
from decursus.report.risk import censoring, shapes
from decursus.report.risk.methods import methods, outcome_and_time
from decursus.report.words.numbers import (
    better_or_worse,
    change,
    count,
    counted,
    fixed,
    interval,
    listed,
    percent,
    score,
    span,
)
from decursus.report.words.summary import (
    Summary,
    against_development,
    cautions,
    headline,
    opening,
    subgroup_range,
    value_of,
)
from decursus.risk.results import HeldOutCounts, RiskFit, RiskResults

LARGE_BIAS = 0.2  # in log odds
CLAIM = (
    "Given two patients {tested}, one who had the event and one who did not, the model puts the "
    "right one at higher risk {often}."
)


def summarise(results: RiskResults) -> Summary:
    drivers = _drivers(results) if isinstance(results, RiskFit) else ()
    careful = [*_own_cautions(results), *cautions(results)]
    parts = opening(results, _quality(results), _for_whom(results), drivers, careful)
    question = f"The risk {outcome_and_time(results.study)}."
    return Summary(question, headline(results, "auroc", CLAIM), parts, methods(results))


def _quality(results: RiskResults) -> Iterator[str]:
    if results.horizons:
        yield f"Figures are for the risk within {next(iter(results.horizons))}, unless they say otherwise."
    if results.censoring and not results.censoring.followed:
        yield censoring.NOT_FOLLOWED
    elif value_of(results.metrics, "auroc") is None or results.tested is None:
        yield "Hold out some patients, or validate the model on another cohort, before using it."
    else:
        yield from _at_first_horizon(results, results.tested)
    for name, scores in list(results.horizons.items())[1:]:
        if (auroc := value_of(scores.metrics, "auroc")) is None:
            yield f"Its risks within {name} could not be scored: too few were followed for that long."
        else:
            yield f"Within {name}, AUROC is {score(auroc)}. {_calibration(scores.metrics, scores.tested)}"


def _at_first_horizon(results: RiskResults, tested: HeldOutCounts) -> Iterator[str]:
    yield from against_development(results, "auroc")
    if (simple := results.references.get("logistic")) is not None:
        gap = simple.model_less_reference["auroc"]
        verdict = better_or_worse(gap)
        yield f"It ranks patients {verdict} logistic regression: AUROC differs by {interval(gap, change)}."
    yield from evidence.in_brief(results)
    yield _calibration(results.metrics, tested)
    rate = tested.event_rate or 0
    if results.alerts:
        yield from evidence.on_a_ward(results.alerts, results.subgroup_threshold, results.study.time_unit)
    elif line := next((line for line in results.thresholds if line.threshold >= rate), None):
        events = "events" if tested.predictions == tested.subjects else "those that the event follows"
        yield (
            f"An alert at a risk of {line.threshold:.0%} would fire on {fixed(line.alerts_per_100, 0)} "
            f"of 100 predictions, catch {percent(line.sensitivity.value)} of {events}, and be right "
            f"{percent(line.ppv.value)} of the time."
        )


def _calibration(metrics: Estimates, tested: HeldOutCounts) -> str:
    """A fault is named when it is both beyond chance and large enough to matter."""
    slope, intercept = (metrics[f"calibration_{part}"] for part in ("slope", "intercept"))
    faults = []
    for estimate, ideal, under, over in ((intercept, 0, "high", "low"), (slope, 1, "extreme", "alike")):
        if estimate.low is None or estimate.high is None or _is_near(estimate, ideal, 0.1):
            continue
        if estimate.high < ideal:
            faults.append(f"too {under}")
        elif estimate.low > ideal:
            faults.append(f"too {over}")
    verdict = f"are {listed(faults)}" if faults else "show no clear bias"
    if not faults and not (_is_near(slope, 1) and _is_near(intercept, 0)):
        verdict = "may be biased, but there were too few events to tell"
    rate = percent(tested.event_rate)
    seen = (
        f"the observed risk, allowing for censoring, is {rate}"
        if tested.censored
        else f"{rate} had the event"
    )
    return f"Its risks {verdict}. They average {percent(tested.mean_risk)}, where {seen}."


def _is_near(estimate: Estimate, ideal: float, within: float = 0.3) -> bool:
    return estimate.value is not None and abs(estimate.value - ideal) <= within


def _for_whom(results: RiskResults) -> Iterator[str]:
    cohort = results.cohort
    times = f", predicted {count(cohort.predictions)} times" if cohort.predictions > cohort.patients else ""
    with_event = count(cohort.patients_with_event)
    yield f"{counted(cohort.patients, 'patient')}{times}; {with_event} had the event."
    if results.tested:
        yield f"Figures come from {results.validation.description}."
        if results.censoring:
            yield from censoring.in_brief(results.censoring)
        yield from subgroup_range(results, "auroc")
        yield from _biased_subgroups(results)


def _biased_subgroups(results: RiskResults) -> Iterator[str]:
    """Many groups are looked at, so a bias must be large, and beyond chance for all of them together."""
    intercepts = {
        f"{line.column}: {line.level}": line.metrics["calibration_intercept"]
        for line in results.subgroups
        if "calibration_intercept" in line.metrics
    }
    widening = NormalDist().inv_cdf(1 - 0.025 / max(len(intercepts), 1)) / 1.96
    for verdict, sign in (("high", -1), ("low", 1)):
        names = [
            name
            for name, one in intercepts.items()
            if one.value is not None and one.low is not None and one.high is not None
            if sign * one.value > max(LARGE_BIAS, widening * (one.high - one.low) / 2)
        ]
        if names:
            yield f"Its risks are clearly too {verdict} for {listed(names, 4)}."


def _drivers(results: RiskFit) -> Iterator[str]:
    yield from shapes.in_brief(results)
    leading = {line.name for line in shapes.leading_inputs(results)}
    looks = sorted((line.hours, line.name) for line in results.look_back if line.name in leading)
    # A card's own lines say which records count.
    if not results.card and len(looks) > 1 and looks[-1][0] > 1.5 * looks[0][0]:
        (near, recent), (far, old), unit = looks[0], looks[-1], results.study.time_unit
        yield f"It looks back about {span(far, unit)} in {old}, and {span(near, unit)} in {recent}."
    for contrast in results.contrasts[:1]:
        more, less = (group.level for group in contrast.groups)
        yield (
            f"It relies on {contrast.variable} more where {contrast.column} is “{more}” "
            f"than where it is “{less}”."
        )


def _own_cautions(results: RiskResults) -> Iterator[str]:
    outcome, prediction = results.study.outcome, results.study.prediction
    schedule = prediction.schedule if prediction else None
    if (
        outcome
        and not (outcome.time or outcome.readmitted or outcome.variable)
        and schedule
        and schedule.kind == "set times"
        and not schedule.is_at_start
    ):
        yield "The outcome has no time, so it could not be told who had already left by the prediction."
    auroc, timing = value_of(results.metrics, "auroc"), results.references.get("timing")
    if auroc is None or results.tested is None:
        return
    for name, chance in (("auroc", 0.5), ("auprc", results.tested.event_rate or 0)):
        alone, own = value_of(timing.metrics, name) if timing else None, value_of(results.metrics, name)
        if alone is not None and own is not None and alone - chance > max(0.5 * (own - chance), 0.15):
            yield (
                f"Which tests were ordered, and when, reach an {name.upper()} of {score(alone)} without any "
                "result. The model may be echoing what staff already suspected, and may fail where they "
                "test differently."
            )
            break
    if (
        (first := results.first_visits)
        and (early := value_of(first.metrics, "auroc"))
        and early < auroc - 0.03
    ):
        yield f"At first visits, before much is known, AUROC is only {score(early)}."
