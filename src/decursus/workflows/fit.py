"""`decursus fit`: from a study to a validated, explained and saved model."""

from pathlib import Path

from decursus.notices import collecting
from decursus.store.folder import Destination, whole_folder
from decursus.study.load import StudySource, load_study
from decursus.tasks.catalogue import task_of
from decursus.workflows.origin import origin, with_file_labels
from decursus.workflows.resuming import resuming_runner
from decursus.workflows.run import Run


def fit(
    study: StudySource,
    out: Destination | None = None,
    *,
    force: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
) -> Run:
    """Fits a study: a TOML file, or a dict that may hold frames in place of paths.

    With `out`, the run is saved there, and a fit that was interrupted goes on from its finished jobs.

    >>> import decursus as dc
    >>> from decursus.simulate.measurements import hospital
    >>> study = hospital(150).study(model={"name": "logistic"}, validation={"test": 0.3})  # simulated
    >>> run = dc.fit(study, jobs=1)
    >>> sorted(run.metrics["auroc"])
    ['high', 'low', 'value']
    """
    loaded = load_study(study)
    task = task_of(loaded)
    with whole_folder(out, force) as folder:
        with collecting() as said:
            data = task.prepare(loaded)
            with resuming_runner(folder, data, jobs, cluster) as runner:
                fitted = task.fit(data, runner)
        results = task.results(
            origin(study, data.study, data.fingerprint, said).given() | fitted.findings.given()
        )
        run = Run(with_file_labels(data.study, said), fitted.state, results, fitted.predictions)
        if out is not None:
            run.write(folder.draft)
            run.folder = Path(out).absolute()
    return run
