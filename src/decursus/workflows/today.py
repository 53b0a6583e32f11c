"""`decursus today`: the patients who are in, for the ward round."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from decursus.errors import InputError
from decursus.notices import Said, silenced, tell
from decursus.report.today.page import Today
from decursus.report.today.table import joined_table
from decursus.results.present import Present
from decursus.store.folder import Destination
from decursus.study.lists import as_list
from decursus.study.load import StudySource, read_keys
from decursus.study.now import Now
from decursus.study.schema import RiskStudy, Study
from decursus.tables.text import shown
from decursus.tables.write import write_table
from decursus.tasks.catalogue import task_of
from decursus.workflows.output import PAGES, STDOUT, output
from decursus.workflows.present import accept_as_now
from decursus.workflows.run import Run, opened

_TABLES = (".csv", ".parquet")


def today(
    *runs: Run | Destination | Sequence[Run | Destination],
    measurements: Any = None,
    subjects: Any = None,
    admissions: Any = None,
    data: Destination | None = None,
    study: StudySource | Sequence[StudySource] | None = None,
    accept_shift: str | Sequence[str] = (),
    join: Any = None,
    codes: Any = None,
    now: Now = None,
    by: str | None = None,
    out: Destination | None = None,
    force: bool = False,
) -> Today:
    """One row for each patient who is in at `now`, from a risk run, a stay run or one of each.

    The data is given as to `predict`. With two runs, one table can be both `subjects` and `admissions`.

    >>> import decursus as dc
    >>> from decursus.simulate.ward import acute_hospital
    >>> stays = acute_hospital(weeks=12, daily=10)  # simulated
    >>> table, dates = {"path": stays, "columns": ["ward"]}, {key: key for key in ("admitted", "discharged")}
    >>> run = dc.fit({"task": "stay", "admissions": table, "outcome": dates}, jobs=1)
    >>> dc.today(run, admissions=stays, now="2021-03-01 08:00", by="ward", out="today.html")
    ... # doctest: +ELLIPSIS
    Today: ... patients in at 08:00 on Monday 1 March 2021.
    """
    by_task, suffix = _by_task(runs), Path(out or "").suffix.lower()
    if out not in (None, STDOUT) and suffix not in (*PAGES, *_TABLES):
        raise InputError(f"Cannot tell how to write {out}. End its name with .html, .csv or .parquet.")
    given = {"measurements": measurements, "subjects": subjects, "admissions": admissions, "data": data}
    studies = _new_studies(by_task, given, {"join": join, "codes": codes}, study, accept_shift)
    with output(out, force, studies.values(), is_table=False) as draft:
        found, warnings = _at_one_moment(by_task, studies, now, by)
        if by is not None and not any("group" in one.table.columns for one in found.values()):
            raise InputError(f"--by needs {shown(by)} to be a column of the subjects or of the admissions.")
        page = Today(
            {task: run.study for task, run in by_task.items()}, found, joined_table(found), by, warnings
        )
        if draft is not None and suffix in PAGES:
            draft.write_text(page.html, encoding="utf-8")
        elif draft is not None:
            write_table(page.table, draft)
    return page


def _by_task(given: Sequence[Any]) -> dict[str, Run]:
    runs = [opened(one) for part in given for one in as_list(part)]
    by_task: dict[str, Run] = {run.study.task: run for run in sorted(runs, key=lambda run: run.study.task)}
    if not runs or len(by_task) < len(runs):
        raise InputError("`today` takes a risk run, a stay run, or one of each.")
    return by_task


def _new_studies(
    runs: dict[str, Run],
    given: dict[str, Any],
    linked: dict[str, Any],
    others: Any,
    accept_shift: str | Sequence[str],
) -> dict[str, Study]:
    """Each run gets the tables that it reads, and the other study that has its task."""
    named: dict[str, StudySource] = {}
    for other in as_list(others):
        task = next(iter(runs)) if len(runs) == 1 else read_keys(other).get("task")
        if task not in runs or task in named:
            raise InputError("Give --study at most once for each run. With two runs, each names its `task`.")
        named[task] = other
    studies, linked_by_task = {}, _shared_out(runs, linked)
    for task, run in runs.items():
        own = given
        if len(runs) > 1:
            taken = {name for name in given if name in type(run.study).model_fields}
            if isinstance(run.study, RiskStudy) and not run.study.has_measurements:
                taken.discard("measurements")  # they are the stay run's
            own = {name: given[name] for name in taken}
            for name, twin in (("subjects", "admissions"), ("admissions", "subjects")):
                reads_it = getattr(getattr(run.study, name, None), "path", None) is not None
                if reads_it and task not in named and given[name] is None:
                    own[name] = given[twin]
        studies[task] = run.study_for(
            **own, **linked_by_task[task], study=named.get(task), accept_shift=accept_shift
        )
    return studies


def _shared_out(runs: dict[str, Run], linked: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Files for `join` and `codes` are the risk run's and then the stay run's, or the same for both."""
    if len(runs) == 1:
        return dict.fromkeys(runs, linked)
    shares: dict[str, dict[str, Any]] = {task: {} for task in runs}
    for option, given in linked.items():
        files, counts = as_list(given), [_linked_tables(run.study)[option] for run in runs.values()]
        parts = [files[: counts[0]], files[counts[0] :]]
        if counts[0] == counts[1] == len(files):
            parts = [files, files]
        for share, part in zip(shares.values(), parts, strict=True):
            share[option] = part
    return shares


def _linked_tables(study: Study) -> dict[str, int]:
    tables = [getattr(study, name, None) for name in ("subjects", "admissions")]
    tables += getattr(study, "measurements", [])
    return {"join": sum(len(table.join) for table in tables if table), "codes": len(study.codes)}


def _at_one_moment(
    runs: dict[str, Run], studies: dict[str, Study], now: Now, by: str | None
) -> tuple[dict[str, Present], list[str]]:
    """Also gives the warnings. Without `now`, a run whose data ends earlier is asked again."""

    def look(task: str, now: Now) -> tuple[Present, Said]:
        with silenced() as said:
            return task_of(studies[task]).present(runs[task].predictor, studies[task], now, by), said

    found = {task: look(task, now) for task in runs}
    if now is None:
        moments = [present.now for present, _ in found.values()]
        if len({getattr(one, "tzinfo", None) is None for one in moments}) > 1:
            raise InputError("Only one run's times have an offset from UTC. Write them alike.")
        accept_as_now(latest := max(moments))
        found = {task: one if one[0].now == latest else look(task, latest) for task, one in found.items()}
    for _, said in found.values():
        tell(said)
    warnings = [text for _, said in found.values() for text in said.warnings]
    return {task: present for task, (present, _) in found.items()}, warnings
