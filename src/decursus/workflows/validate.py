"""`decursus validate`: a saved model on another cohort, and a copy recalibrated to it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from decursus.errors import InputError
from decursus.notices import collecting
from decursus.report.view import Report
from decursus.results.development import beside_development
from decursus.running.jobs import Runner
from decursus.store.folder import Destination, whole_folder
from decursus.store.results_file import save_results
from decursus.study.load import StudySource
from decursus.study.second_study import require_same_question, tell_of_splits
from decursus.tasks.catalogue import task_of
from decursus.workflows.origin import origin
from decursus.workflows.run import Run, opened


def validate(
    run: Run | Destination,
    study: StudySource,
    out: Destination | None = None,
    *,
    recalibrate: Destination | None = None,
    join: Any = None,
    codes: Any = None,
    accept_shift: str | Sequence[str] = (),
    force: bool = False,
    jobs: int | None = None,
) -> Report:
    """Scores every row of `study` at the run's own prediction time and horizon.

    `out` also gets each row's prediction and outcome.
    `recalibrate` names a folder for a copy of the run whose predictions are adjusted to this cohort.

    >>> import decursus as dc
    >>> from decursus.simulate.measurements import hospital
    >>> study = hospital(600).study(model={"name": "logistic"}, validation={"test": 0.3})  # simulated
    >>> report = dc.validate(dc.fit(study, jobs=1), hospital(600, seed=1).study(), jobs=1)
    >>> report.metrics["auroc"]["value"] > 0.5
    True
    """
    run = opened(run)
    _check_apart(run.folder, out, recalibrate)
    require_same_question(run.study, study)
    task, developed, runner = task_of(run.study), run.record, Runner.of(jobs)
    with whole_folder(out, force) as folder, whole_folder(recalibrate, force) as copy:
        with collecting() as said:
            other = run.study_for(study=study, accept_shift=accept_shift, join=join, codes=codes)
            tell_of_splits(run.study, other)
            validated = task.validate(run.predictor, other, recalibrate is not None, runner)
            development = beside_development(developed, validated.findings)
        fields = origin(study, other, validated.fingerprint, said).given() | validated.findings.given()
        results = task.results(fields | development)
        report = task.report(results)
        if out is not None:
            save_results(folder.draft, results)
            (folder.draft / "report.html").write_text(report.html, encoding="utf-8")
            task.write_held_out(other, validated.predictions.drop("fold"), folder.draft)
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
