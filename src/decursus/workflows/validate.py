"""`decursus validate`: a saved model on another cohort, and a copy recalibrated to it."""

import json
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

from decursus.arrays import State
from decursus.errors import InputError
from decursus.evaluation.privacy import count_patients, plain
from decursus.evaluation.results import EnoughEvents
from decursus.evaluation.sample_size import enough_events
from decursus.notices import collecting, warn
from decursus.report.view import Report
from decursus.running.jobs import Runner
from decursus.store.folder import Destination, whole_folder
from decursus.study.load import StudySource
from decursus.study.schema import Study
from decursus.workflows.fit import common_results
from decursus.workflows.run import Run, load

DESCRIPTION = "applying the saved model, unchanged, to all of this cohort"

# The task's results, the data's fingerprint and, if asked for, the recalibrated model.
Outcome = tuple[dict[str, Any], str, State | None]


def validate(
    run: Run | Destination,
    study: StudySource,
    out: Destination | None = None,
    *,
    recalibrate: Destination | None = None,
    force: bool = False,
    jobs: int | None = None,
) -> Report:
    """Scores every row of `study` at the run's own prediction time and horizon.

    `recalibrate` names a folder for a copy of the run whose predictions are adjusted to this cohort.
    """
    run = run if isinstance(run, Run) else load(run)
    _check_apart(run.folder, out, recalibrate)
    other, developed = run.study_for(study=study), run.results
    runner = Runner.of(jobs)
    with whole_folder(out, force) as folder, whole_folder(recalibrate, force) as copy:
        with collecting() as said:
            measure = _risk if other.task == "risk" else _stay
            found, fingerprint, state = measure(run, other, recalibrate is not None, runner)
            if _seem_the_same(developed, plain(found)):
                warn(
                    "This cohort has the same figures as the one that the model was fitted on. If it is the "
                    "same, the metrics are far too good: use the run's own report."
                )
        results = common_results(study, other, fingerprint, said) | found
        results |= {
            "validation": {"kind": "external", "description": DESCRIPTION},
            "development": {key: developed[key] for key in ("title", "simulated", "metrics", "cohort")},
            "left_out": {},
        }
        report = Report(plain(results))
        if out is not None:
            (folder.draft / "results.json").write_text(json.dumps(report.results, indent=1), encoding="utf-8")
            (folder.draft / "report.html").write_text(report.html, encoding="utf-8")
        if state is not None:
            # Nothing was held out from the recalibration, so the copy has no predictions of its own.
            Run(run.study, state, report.results, pl.DataFrame(schema={"id": pl.String})).write(copy.draft)
    return report


def _check_apart(run: Path | None, out: Destination | None, copy: Destination | None) -> None:
    """With --force, an output written over the run would take the model with it."""
    for output, other in ((out, run), (copy, run), (out, copy), (copy, out)):
        if output and other and Path(other).resolve().is_relative_to(Path(output).resolve()):
            raise InputError(f"Writing {output} would replace {other}. Give each its own folder.")


def _seem_the_same(then: dict[str, Any], now: dict[str, Any]) -> bool:
    described = then["characteristics"]["columns"]
    return then["cohort"] == now["cohort"] and all(
        line in described for line in now["characteristics"]["columns"]
    )


def _risk(run: Run, study: Study, recalibrate: bool, runner: Runner) -> Outcome:
    from decursus.evaluation.calibration import recalibration
    from decursus.risk.performance import performance
    from decursus.risk.population import describe, input_names, whole_cohort

    data = run.predictor.data(study, labelled=True)
    cohort, rows = data.cohort, data.cohort.labelled
    events = int(cohort.labels[rows].sum())
    if events in (0, len(rows)):
        raise InputError(
            f"The cohort has {events:,} predictions with the event and {len(rows) - events:,} without. "
            "Validation needs both: check [outcome]."
        )
    logits = run.predictor.model.logits(cohort, rows, runner).astype(np.float64)
    results: dict[str, Any] = performance(
        cohort, rows, expit(logits), data.subgroups, study.validation.seed
    ) | {
        "references": {},
        "training": {"weights": run.predictor.model.training.weights},
        "cohort": whole_cohort(cohort),
        "characteristics": describe(cohort),
        "flow": data.flow,
        "drift": [
            replace(line, name=name) for line, name in zip(data.drift, input_names(cohort), strict=True)
        ],
        "recalibration": None,
    }
    results["events"] = enough_events(None, 0, results["tested"]["patients_with_rarer_outcome"])
    if not recalibrate:
        return results, data.fingerprint, None
    slope, intercept = recalibration(cohort.labels[rows], logits)
    if not slope > 0:
        raise InputError(
            "The model cannot be recalibrated: here, its risks either part the outcomes perfectly or do not "
            "rise with them. Leave out --recalibrate to see the report."
        )
    _warn_if_few(results["events"])
    copy = Run(run.study, run.state).predictor
    copy.model.recalibrate(slope, intercept)
    return (
        results | {"recalibration": {"slope": slope, "intercept": intercept}},
        data.fingerprint,
        copy.state(),
    )


def _stay(run: Run, study: Study, recalibrate: bool, runner: Runner) -> Outcome:
    from decursus.stay.data.row_order import row_hashes
    from decursus.stay.evaluate import usual_stay
    from decursus.stay.hazards.recalibration import recalibrated

    results, stays = run.predictor.validate(study, study.validation.seed)
    model = run.predictor.model
    results |= {
        "selected": model.columns,
        "horizon_days": model.horizon,
        "events": enough_events(None, 0, count_patients(stays.patients[stays.ended])),
        "recalibration": None,
    }
    fingerprint = sha256(row_hashes([*stays.columns, pl.Series("days", stays.days)]).tobytes()).hexdigest()
    if not recalibrate:
        return results, fingerprint, None
    _warn_if_few(results["events"])
    copy, slopes = recalibrated(model, stays)
    saved, arrays = copy.state()
    state = run.state[0] | {"model": saved, "usual": usual_stay(stays)}, arrays
    return results | {"recalibration": {"slopes": slopes}}, fingerprint, state


def _warn_if_few(events: EnoughEvents) -> None:
    if events.testing and not events.testing.enough:
        warn(f"The recalibration rests on {events.testing.events} events, so it may do more harm than good.")
