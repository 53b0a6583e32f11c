"""`decursus fit`: from a study to a validated, explained and saved model."""

import json
import os
from pathlib import Path
from typing import Any

from decursus.evaluation.privacy import plain
from decursus.notices import Said, collecting
from decursus.running.jobs import Runner
from decursus.store.folder import Destination, Folder, whole_folder
from decursus.store.provenance import provenance, source_digest
from decursus.store.study_text import shareable, study_text
from decursus.study.load import StudySource, load_study
from decursus.study.schema import Study
from decursus.task.protocol import task_of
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
    """
    loaded = load_study(study)
    task = task_of(loaded)
    with whole_folder(out, force) as folder:
        with collecting() as said:
            prepared = task.prepare(loaded)
            with resuming_runner(folder, prepared, jobs, cluster) as runner:
                fitted = task.fit(prepared, runner)
        common = common_results(study, prepared.study, prepared.fingerprint, said)
        run = Run(prepared.study, fitted.state, plain(common | fitted.results), fitted.predictions)
        if out is not None:
            run.write(folder.draft)
            run.folder = Path(out).absolute()
    return run


def resuming_runner(folder: Folder, prepared: Any, jobs: int | None, cluster: str | None) -> Runner:
    """Keeps finished jobs, and takes up earlier ones only from the same study, data and versions."""
    made_with = provenance(prepared.study.validation.seed, prepared.fingerprint)
    kept = folder.jobs(json.dumps(made_with) + source_digest() + study_text(prepared.study))
    return Runner.of(jobs, kept, cluster)


def common_results(source: StudySource, study: Study, fingerprint: str, said: Said) -> dict[str, Any]:
    """What every results.json holds, whatever the task."""
    return {
        "task": study.task,
        "title": Path(source).stem if isinstance(source, str | os.PathLike) else "Study",
        "simulated": study.simulated,
        "provenance": provenance(study.validation.seed, fingerprint),
        "study": shareable(study),
        "notices": said.notices,
        "warnings": said.warnings,
    }
