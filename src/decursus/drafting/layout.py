"""The draft of a risk study whose data is a folder in a standard layout."""

from pathlib import Path

from decursus.cohort.layouts import detect_format
from decursus.drafting.draft import Draft


def draft_layout(draft: Draft, folder: Path) -> None:
    layout = detect_format(folder)
    draft.section("[data]")
    draft.propose("format", layout, "the folder is laid out so; the layout sets the outcome and the times")
    draft.path(folder)
    if layout == "meds":
        draft.leave_open("labels", "folder", "the folder of the task's labels")
