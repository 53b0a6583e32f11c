"""`decursus demo`: both tasks on a simulated hospital."""

import shutil
import tempfile
from pathlib import Path

from decursus.errors import InputError
from decursus.simulate import admissions
from decursus.simulate.measurements import hospital
from decursus.store.folder import Destination, check_replaceable, whole_file
from decursus.workflows.fit import fit
from decursus.workflows.run import Run


def demo(
    folder: Destination = "demo", *, force: bool = False, jobs: int | None = None, cluster: str | None = None
) -> dict[str, Run]:
    """Writes simulated exports and two studies into `folder`, and fits them into `risk` and `stay` there.

    >>> import decursus as dc
    >>> sorted(dc.demo("demo", jobs=1))
    ['risk', 'stay']
    """
    folder = Path(folder)
    with tempfile.TemporaryDirectory(prefix="decursus-") as temporary:
        studies = {
            "risk": hospital(5_000).export(Path(temporary)),
            "stay": admissions.export(Path(temporary)),
        }
        new = [one for one in Path(temporary).iterdir() if not _is_same(one, folder / one.name)]
        for task in studies:
            check_replaceable(folder / task, force)
        if not force and (taken := [one.name for one in new if (folder / one.name).exists()]):
            raise InputError(f"{folder / taken[0]} already exists. Choose another folder, or use --force.")
        for export in new:
            with whole_file(folder / export.name, force) as draft:
                shutil.copyfile(export, draft)
    return {
        task: fit(folder / study.name, folder / task, force=force, jobs=jobs, cluster=cluster)
        for task, study in studies.items()
    }


def _is_same(export: Path, existing: Path) -> bool:
    return existing.is_file() and existing.read_bytes() == export.read_bytes()
