"""`decursus explain`: what drove one patient's prediction."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import polars as pl

from decursus.errors import InputError
from decursus.notices import collecting
from decursus.report.explanation import Explanation, RiskExplanation, StayExplanation
from decursus.store.folder import Destination, whole_file
from decursus.study.schema import Study

if TYPE_CHECKING:
    from decursus.workflows.run import Run

Now = str | float | date | None


def explain(
    run: "Run", id: object, out: Destination | None = None, force: bool = False, now: Now = None, **data: Any
) -> Explanation:
    """`data` names the new data, as for `predict`. Of a subject's predictions, the latest is explained."""
    study, wanted = run.study_for(**data), str(id).strip()
    explain_one = _risk if study.task == "risk" else _stay
    if out is None:
        return explain_one(run, study, wanted, now)
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: the explanation is a web page, so give --out a name that ends in .html.")
    with whole_file(out, force) as draft:
        explanation = explain_one(run, study, wanted, now)
        draft.write_text(explanation.html, encoding="utf-8")
    return explanation


def _risk(run: "Run", study: Study, id: str, now: Now) -> RiskExplanation:
    from decursus.risk.explain.patient import explain_subject
    from decursus.risk.task import reached

    with collecting() as said:
        data = run.predictor.data(study)
    cohort = data.cohort
    if not len(subjects := np.flatnonzero(cohort.ids == id)):
        _unknown(id, cohort.ids[:1].tolist())
    own = cohort.point_subjects == subjects[0]
    if not len(rows := np.flatnonzero(own if now is None else own & reached(data, now))):
        why = (
            "it has no visit or no start time" if not own.any() else f"its prediction time comes after {now}"
        )
        raise InputError(f"`{id}` has no prediction to explain: {why}.")
    tables = explain_subject(run.predictor.model, cohort, rows)
    risks, variables, records = (
        pl.DataFrame(tables[name], nan_to_null=True) for name in ("risks", "variables", "records")
    )

    def timed(table: pl.DataFrame) -> pl.DataFrame:
        clock = data.clock_times(table["hours"].to_numpy(), np.full(table.height, subjects[0]))
        return table.insert_column(table.columns.index("hours"), clock.alias("time"))

    largest_first = variables.sort(pl.col("effect").abs(), descending=True, maintain_order=True)
    records = records.cast({"name": pl.String})
    return RiskExplanation(id, run.results, said.warnings, timed(risks), largest_first, timed(records))


def _stay(run: "Run", study: Study, id: str, now: Now) -> StayExplanation:
    from decursus.stay.explain.effects import explain as explain_stay

    if now is not None:
        raise InputError("--now is for risk runs. A stay is predicted as at admission.")
    with collecting() as said:
        ids, columns, spelling = run.predictor.inputs(study)
        if (row := ids.cast(pl.String).index_of(id)) is None:
            _unknown(id, ids[:1].to_list())
        found = explain_stay(run.predictor.model, columns[row], spelling)
    schema = {"column": pl.String, "value": pl.String, "days": pl.Float64}
    effects = pl.DataFrame(found.pop("effects"), schema).sort(pl.col("days").abs(), descending=True)
    curve = pl.DataFrame(found.pop("curve"))
    return StayExplanation(id, run.results, said.warnings, found, curve, effects)


def _unknown(id: str, examples: list[Any]) -> NoReturn:
    like = "".join(f" Its ids look like `{example}`." for example in examples)
    raise InputError(f"The data has no id `{id}`.{like} Give one of them with --id.")
