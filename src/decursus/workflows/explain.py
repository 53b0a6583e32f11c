"""`decursus explain`: what drove one patient's prediction."""

from pathlib import Path

from decursus.errors import InputError
from decursus.report.course.explanation import CourseExplanation
from decursus.report.risk.explanation import RiskExplanation
from decursus.report.stay.explanation import StayExplanation
from decursus.results.common import Results
from decursus.store.folder import Destination, whole_file
from decursus.study.now import Now
from decursus.study.schema import Study
from decursus.tasks.catalogue import task_of


def explain(
    predictor: object, results: Results, study: Study, id: str, now: Now, out: Destination | None, force: bool
) -> RiskExplanation | StayExplanation | CourseExplanation:
    task = task_of(study)
    if out is None:
        return task.explain(predictor, results, study, id, now)
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: the explanation is a web page, so give --out a name that ends in .html.")
    with whole_file(out, force) as draft:
        explanation = task.explain(predictor, results, study, id, now)
        draft.write_text(explanation.html, encoding="utf-8")
    return explanation
