"""What the opening and the methods paragraph say of scores, sites, the profile and alerts."""

from collections.abc import Iterator

from decursus.evaluation.evidence.results import AlertBurden
from decursus.report.words.metrics import METRICS
from decursus.report.words.numbers import (
    better_or_worse,
    change,
    counted,
    interval,
    listed,
    percent,
    score,
    short,
    span,
)
from decursus.results.common import External, Results

_MOST_SCORES = 3


def in_brief(results: Results) -> Iterator[str]:
    ranking = next(iter(results.metrics), "")
    compared = [(name, one) for name, one in results.scores.items() if ranking in one.model_less_score]
    for name, one in compared[:_MOST_SCORES]:
        gap = one.model_less_score[ranking]
        yield (
            f"It ranks {better_or_worse(gap)} {name}: "
            f"{METRICS[ranking].label} {score(one.model_metrics[ranking].value)} against "
            f"{score(one.metrics[ranking].value)}, a difference of {interval(gap, change)}."
        )
    if pooled := results.pooled_sites.get(ranking):
        label = METRICS[ranking].label
        unseen = "" if isinstance(results, External) else " that it had not seen"
        yield f"Pooled over {pooled.sites} sites{unseen}, {label} is {interval(pooled)}."
    if method := results.profile_method:
        apart = [
            f"{word} {method.counts} than expected at {listed(levels, 5)}"
            for verdict, word in (("higher", "more"), ("lower", "fewer"))
            if (levels := [line.level for line in results.profile if line.verdict == verdict])
        ]
        found = listed(apart) or "none that stands out"
        yield f"By {method.column}{profile_window(results)}, allowing for case mix: {found}."
        if unclear := [line.level for line in results.profile if line.verdict == "cannot be judged"]:
            yield f"{listed(unclear, 5)} cannot be judged, since few patients elsewhere are alike."


def profile_window(results: Results) -> str:
    hours = results.profile_method and results.profile_method.within_hours
    return f", within {span(hours, results.study.time_unit)} of a stay's first prediction" if hours else ""


def on_a_ward(burden: AlertBurden, threshold: float | None, time_unit: str | None) -> Iterator[str]:
    line = next((line for line in burden.lines if line.threshold == threshold), None)
    if line is None:
        if burden.threshold is not None:
            yield f"Fewer than 10 patients reach the study's alert threshold of {percent(burden.threshold)}."
        return
    if line.alerts_per_100_patient_days is None:
        load = f"for {short(100 * line.patients_alerted / burden.patients)} of 100 patients"
    else:
        load = f"{short(line.alerts_per_100_patient_days)} times in 100 patient-days"
    ahead = f", a median of {span(line.warning_hours[1], time_unit)} ahead" if line.warning_hours else ""
    yield (
        f"An alert at a risk of {100 * line.threshold:.3g}% would ring {load}, and catch "
        f"{percent(line.share_caught.value)} of {counted(burden.events, 'event')}{ahead}."
    )


def methods(results: Results) -> Iterator[str]:
    if names := [name for name, one in results.scores.items() if one.metrics]:
        yield (
            f"The model was compared with {listed(names)} on the predictions that had each score, with "
            "differences measured on the same bootstrap resamples."
        )
    if results.pooled_sites:
        yield (
            "Sites' figures were pooled by random-effects meta-analysis (REML, with Hartung-Knapp "
            "intervals), with discrimination on the logit scale and observed over expected on the log scale."
        )
    if method := results.profile_method:
        yield (
            f"For each level of {method.column}{profile_window(results)}, observed {method.counts} were "
            "divided by the sum of each stay's first held-out prediction, with weights for censoring within "
            "the level. The inputs' effects in those predictions were re-estimated within levels, by ridge "
            "regression with a fixed effect for each, and totals were scaled so that a typical level has a "
            "ratio of 1. Intervals allow for that estimate and for additive overdispersion."
        )
