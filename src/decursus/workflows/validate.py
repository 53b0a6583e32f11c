"""`decursus validate`: a saved model on another cohort, and a copy recalibrated to it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from decursus.errors import InputError
from decursus.notices import collecting, warn
from decursus.report.view import Report
from decursus.running.jobs import Runner
from decursus.store.folder import Destination, whole_folder
from decursus.store.results_file import save_results
from decursus.study.load import StudySource
from decursus.tasks.catalogue import task_named
from decursus.workflows.origin import origin
from decursus.workflows.run import Run, load


def validate(
    run: Run | Destination,
    study: StudySource,
    out: Destination | None = None,
    *,
    recalibrate: Destination | None = None,
    accept_shift: str | Sequence[str] = (),
    force: bool = False,
    jobs: int | None = None,
) -> Report:
    """Scores every row of `study` at the run's own prediction time and horizon.

    `recalibrate` names a folder for a copy of the run whose predictions are adjusted to this cohort.
    """
    run = run if isinstance(run, Run) else load(run)
    _check_apart(run.folder, out, recalibrate)
    task, other, runner = (
        task_named(run.study.task),
        run.study_for(study=study, accept_shift=accept_shift),
        Runner.of(jobs),
    )
    development = {key: run.results[key] for key in ("title", "simulated", "metrics", "cohort")}
    with whole_folder(out, force) as folder, whole_folder(recalibrate, force) as copy:
        with collecting() as said:
            validated = task.validate(run.predictor, other, recalibrate is not None, runner)
            if _seem_the_same(run.results, validated.findings.to_json()):
                warn(
                    "This cohort has the same figures as the one that the model was fitted on. If it is the "
                    "same, the metrics are far too good: use the run's own report."
                )
        fields = origin(study, other, validated.fingerprint, said).given() | validated.findings.given()
        results = task.results(fields | {"development": development})
        report = task.report(results)
        if out is not None:
            save_results(folder.draft, results)
            (folder.draft / "report.html").write_text(report.html, encoding="utf-8")
        if validated.recalibrated is not None:
            # Nothing was held out from the recalibration, so the copy has no predictions of its own.
            Run(run.study, validated.recalibrated, results, pl.DataFrame(schema={"id": pl.String})).write(
                copy.draft
            )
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
