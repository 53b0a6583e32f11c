"""What `fit`, `validate` and `compare` record of how their results came about."""

import os
from pathlib import Path

from decursus.notices import Said
from decursus.results.common import Origin
from decursus.store.model_files import FORMAT
from decursus.store.provenance import provenance
from decursus.store.study_text import shareable
from decursus.study.load import StudySource
from decursus.study.schema import Study


def origin(source: StudySource, study: Study, fingerprint: str, said: Said) -> Origin:
    return Origin(
        format=FORMAT,
        task=study.task,
        title=Path(source).stem if isinstance(source, str | os.PathLike) else "Study",
        simulated=study.simulated,
        provenance=provenance(study.validation.seed, fingerprint),
        study=shareable(study),
        notices=said.notices,
        warnings=said.warnings,
    )
