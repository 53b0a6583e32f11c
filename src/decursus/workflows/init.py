"""`decursus init`: a first study, drafted from the files, with the reason for each proposal."""

import os
from collections.abc import Sequence
from pathlib import Path

from decursus.cohort.layouts import detect_format
from decursus.drafting.draft import Draft
from decursus.drafting.profiling import profile
from decursus.drafting.risk import draft_risk
from decursus.drafting.stay import draft_stay
from decursus.errors import InputError
from decursus.store.folder import whole_file

File = str | os.PathLike[str]


def init(files: File | Sequence[File], task: str, out: File, force: bool = False) -> Path:
    """Drafts a study from tables, or from the folder of a standard layout, and returns its path."""
    paths = [Path(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    if task not in ("risk", "stay"):
        raise InputError(f"The task is `risk` or `stay`, not `{task}`.")
    if not paths:
        raise InputError("Name the files to draft a study from.")
    if Path(out).resolve() in [path.resolve() for path in paths]:
        raise InputError(f"{out} is one of the files to read. Give the study another name.")
    if task == "stay" and len(paths) > 1:
        raise InputError(
            'A study of stays reads one table. Give files with the same columns as one glob, such as "*.csv".'
        )
    draft = Draft(Path(out).resolve().parent, task)
    with whole_file(out, force) as file:
        if task == "stay":
            draft_stay(draft, profile(paths[0]))
        elif len(paths) == 1 and paths[0].is_dir():
            _draft_layout(draft, paths[0])
        else:
            draft_risk(draft, [profile(path) for path in paths])
        file.write_text(draft.text(), encoding="utf-8")
    return Path(out)


def _draft_layout(draft: Draft, folder: Path) -> None:
    layout = detect_format(folder)
    draft.section("[data]")
    draft.propose("format", layout, "the folder is laid out so; the layout sets the outcome and the times")
    draft.path(folder)
    if layout == "meds":
        draft.leave_open("labels", "folder", "the folder of the task's labels")
