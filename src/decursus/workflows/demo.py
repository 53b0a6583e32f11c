"""`decursus demo`: both tasks on a simulated hospital."""

import shutil
import tempfile
from pathlib import Path

from decursus.errors import InputError
from decursus.simulate import admissions, ward
from decursus.simulate.measurements import hospital
from decursus.store.folder import Destination, check_replaceable, whole_file
from decursus.workflows.fit import fit
from decursus.workflows.run import Run
from decursus.workflows.today import today

_PAGE = "today.html"


def demo(
    folder: Destination = "demo", *, force: bool = False, jobs: int | None = None, cluster: str | None = None
) -> dict[str, Run]:
    """Writes simulated exports and two studies into `folder`, and fits them into `risk` and `stay` there.

    It ends with `today.html`, from the stay run and a third, `ward`, which follows those patients' risk.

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
        ward_study = ward.export(Path(temporary), admissions.hospital_admissions(), admissions.EXPORTED)
        new = [one for one in Path(temporary).iterdir() if not _is_same(one, folder / one.name)]
        for run in (*studies, "ward"):
            check_replaceable(folder / run, force)
        names = [*(one.name for one in new), _PAGE]
        if not force and (taken := [name for name in names if (folder / name).exists()]):
            raise InputError(f"{folder / taken[0]} already exists. Choose another folder, or use --force.")
        for export in new:
            with whole_file(folder / export.name, force) as draft:
                shutil.copyfile(export, draft)
    runs = {
        task: fit(folder / study.name, folder / task, force=force, jobs=jobs, cluster=cluster)
        for task, study in studies.items()
    }
    today(
        fit(folder / ward_study.name, folder / "ward", force=force, jobs=jobs, cluster=cluster),
        runs["stay"],
        measurements=folder / "observations.csv",
        admissions=folder / "recent.csv",
        now=admissions.EXPORTED,
        by="ward",
        out=folder / _PAGE,
        force=force,
    )
    return runs


def _is_same(export: Path, existing: Path) -> bool:
    return existing.is_file() and existing.read_bytes() == export.read_bytes()
