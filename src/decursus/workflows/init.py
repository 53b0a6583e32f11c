"""`decursus init`: a first study, drafted from the files, with the reason for each proposal."""

import os
from collections.abc import Sequence
from pathlib import Path

from decursus.cohort.layouts import detect_format
from decursus.drafting.draft import Draft
from decursus.drafting.folder import tables_in
from decursus.drafting.omop import draft_omop, holds_cdm
from decursus.errors import InputError
from decursus.store.folder import Destination, whole_file
from decursus.tasks.drafts import DRAFTS


def init(
    files: Destination | Sequence[Destination], task: str, out: Destination, force: bool = False
) -> Path:
    """Drafts a study from tables, a folder of them or a standard layout, and returns its path.

    >>> import decursus as dc
    >>> from decursus.simulate.admissions import hospital_admissions
    >>> hospital_admissions(300).write_csv("admissions.csv")  # simulated
    >>> 'task = "stay"' in dc.init("admissions.csv", "stay", out="stay.toml").read_text()
    True
    """
    paths = [Path(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    if task not in DRAFTS:
        raise InputError(f"The task is `risk` or `stay`, not `{task}`.")
    if not paths:
        raise InputError("Name the files to draft a study from.")
    is_omop = len(paths) == 1 and holds_cdm(paths[0])
    if of_folder := len(paths) == 1 and paths[0].is_dir() and not (is_omop or detect_format(paths[0])):
        paths = tables_in(paths[0])
    if Path(out).resolve() in [path.resolve() for path in paths]:
        raise InputError(f"{out} is one of the files to read. Give the study another name.")
    draft = Draft(Path(out).resolve().parent, task, of_folder)
    with whole_file(out, force) as file:
        if is_omop:
            draft_omop(draft, paths[0], task)
        else:
            DRAFTS[task](draft, paths)
        file.write_text(draft.text(), encoding="utf-8")
    return Path(out)
