"""How `fit` and `compare` go on from an interrupted attempt."""

from decursus.running.jobs import Runner
from decursus.store.folder import Folder
from decursus.store.provenance import provenance, source_digest
from decursus.store.study_text import study_text
from decursus.tasks.protocol import Prepared


def resuming_runner(folder: Folder, data: Prepared, jobs: int | None, cluster: str | None) -> Runner:
    """Keeps finished jobs, and takes up earlier ones only from the same study, data and versions."""
    made_with = provenance(data.study.validation.seed, data.fingerprint).model_dump_json()
    return Runner.of(jobs, folder.jobs(made_with + source_digest() + study_text(data.study)), cluster)
