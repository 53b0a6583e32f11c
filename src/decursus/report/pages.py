"""The report of a fit or of a validation, from its results alone."""

import tomllib
from importlib.resources import files
from itertools import chain

from decursus.report.charts import shared
from decursus.report.charts.chart import Chart
from decursus.report.risk import performance_charts as risk_performance
from decursus.report.risk import reliance_charts as risk_reliance
from decursus.report.risk import words as risk
from decursus.report.shell import render
from decursus.report.stay import model_charts as stay_model
from decursus.report.stay import phylograms
from decursus.report.stay import selection_charts as stay_selection
from decursus.report.stay import words as stay
from decursus.report.words.summary import Results, Summary, is_external

RANKING = {"risk": "auroc", "stay": "c_index"}
CHARTS = {
    "risk": (
        risk_performance.curves,
        risk_performance.calibration,
        risk_reliance.importance,
        risk_reliance.look_back,
        risk_reliance.contrasts,
        risk_reliance.attention,
        risk_performance.learning,
    ),
    "stay": (
        stay_model.curves,
        stay_model.calibration,
        stay_model.forest,
        stay_model.shapes,
        stay_selection.front,
        stay_selection.sizes,
        stay_selection.methods,
        stay_selection.frequencies,
        phylograms.phylograms,
    ),
}


def summary_of(results: Results) -> Summary:
    return risk.summarise(results) if results["task"] == "risk" else stay.summarise(results)


def charts_of(results: Results) -> dict[str, Chart]:
    own = (draw(results) for draw in CHARTS[results["task"]])
    return dict(chain(*own, shared.subgroups(results, RANKING[results["task"]]), shared.drift(results)))


def report_page(results: Results) -> str:
    tripod = tomllib.loads((files(__package__) / "templates" / "tripod.toml").read_text(encoding="utf-8"))
    return render(
        f"{results['task']}.html",
        charts_of(results),
        r=results,
        summary=summary_of(results),
        external=is_external(results),
        tripod=tripod,
        term_name=stay.term_name,
    )
