"""How each task proposes a study of some files."""

from collections.abc import Sequence
from pathlib import Path

from decursus.drafting.course import draft_course
from decursus.drafting.draft import Draft
from decursus.drafting.layout import draft_layout
from decursus.drafting.profiling import profile
from decursus.drafting.risk import draft_risk
from decursus.drafting.stay import draft_stay


def _risk(draft: Draft, paths: Sequence[Path]) -> None:
    if len(paths) == 1 and paths[0].is_dir():
        draft_layout(draft, paths[0])
    else:
        draft_risk(draft, [profile(path) for path in paths])


def _stay(draft: Draft, paths: Sequence[Path]) -> None:
    if len(paths) > 1:
        draft_course(draft, [profile(path) for path in paths])
    else:
        draft_stay(draft, profile(paths[0]))


DRAFTS = {"risk": _risk, "stay": _stay}
