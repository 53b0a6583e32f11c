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
from decursus.tables.text import fold_name


def origin(source: StudySource, study: Study, fingerprint: str, said: Said) -> Origin:
    return Origin(
        format=FORMAT,
        task=study.task,
        title=Path(source).stem if isinstance(source, str | os.PathLike) else "Study",
        simulated=study.simulated,
        provenance=provenance(study.validation.seed, fingerprint),
        study=shareable(with_file_labels(study, said)),
        notices=said.notices,
        warnings=said.warnings,
    )


def with_file_labels(study: Study, said: Said) -> Study:
    """The study's own labels win."""
    own = set(map(fold_name, study.labels))
    from_files = {name: label for name, label in sorted(said.labels.items()) if fold_name(name) not in own}
    return study.model_copy(update={"labels": from_files | study.labels})
