"""Fits, validates and explains a stay study."""

from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from decursus.arrays import State
from decursus.columns.drift import trained_distribution
from decursus.columns.flow import Flow, FlowStep
from decursus.columns.precision import Precision, times_of_day
from decursus.columns.splitting import describe_validation
from decursus.encoding.encoding import Encoding
from decursus.evaluation.privacy import count_patients
from decursus.evaluation.results import EnoughEvents, Estimate, Estimates
from decursus.evaluation.sample_size import TrainingSample, enough_events
from decursus.evaluation.splits import DROPPED
from decursus.notices import notice, warn
from decursus.results.common import Fitted
from decursus.running.jobs import Runner, seed_for
from decursus.stay.beds.past_weeks import beds_with_earlier_stays
from decursus.stay.data.admissions import ReadAdmissions
from decursus.stay.data.calendar import DatePart, source_columns
from decursus.stay.data.links import of_the_table
from decursus.stay.data.preparation import StayData
from decursus.stay.data.stays import Stays
from decursus.stay.evaluate import (
    FoldModel,
    describe_cohort,
    evaluate,
    export_found,
    held_out_predictions,
    period,
    usual_stay,
)
from decursus.stay.explain.findings import column_effects
from decursus.stay.hazards.model import StayModel
from decursus.stay.results import StayFitFindings, StaySplit
from decursus.stay.selection.findings import selection_findings
from decursus.stay.selection.recipes import Selected, select
from decursus.tables.formats import ColumnFormat, of_links, saved_formats
from decursus.tables.text import fold_name

_TOO_GOOD = 0.9


def fit_stays(data: StayData, runner: Runner) -> Fitted:
    stays, training, spelling = data.admissions.stays, data.final.stays, data.admissions.spelling
    seed, identifiers = seed_for(data.study.validation.seed, "final"), data.final.screening.identifiers
    selected = select(
        training, data.final.targets, data.study.selection, seed, runner, identifiers, stability=True
    )
    model, tested = selected.model, tested_models(data, runner, selected.model)
    # With folds, no stay is new to the final model.
    new = stays.take(data.splits.held_out) if len(tested) == 1 else None
    predictions = held_out_predictions(stays, tested or [FoldModel(model, data.splits.held_out, ())])

    unusable = {name: f"It cannot be used: {why}." for name, why in selected.lists.fits.unusable.items()}
    left_out = {
        name: why for name, why in (unusable | data.left_out).items() if data.admissions.table.has(name)
    }
    _tell(data, selected)
    described = stays.select(name for name in training.columns.columns if name not in unusable)
    effects = column_effects(model, training, new, spelling)
    scores = evaluate(data.admissions, stays, tested, predictions, data.subgroups, data.splits)
    findings = StayFitFindings.extending(
        describe_cohort(described, selected.columns, data.study.admissions.patient is not None, spelling),
        scores,
        selection_findings(selected, training),
        effects,
        flow=_flow(data),
        period=period(data.admissions, data.splits.final),
        changed_cells=data.admissions.table.tally.reported(),
        validation=_validation(data),
        left_out=left_out,
        export=export_found(data.admissions),
        beds=beds_with_earlier_stays(data.admissions, model),
        horizon_days=model.horizon,
        extrapolates=model.overrun > 0,
        events=_events(data, selected.lists.fits.parameters, scores.metrics),
    )
    if findings.metrics:
        _tell_of_ranking(findings.metrics["c_index"])
    return Fitted(
        findings, with_outcomes(data.admissions, data.admissions.stays, predictions), _state(data, model)
    )


def tested_models(data: StayData, runner: Runner, final: StayModel | None = None) -> list[FoldModel]:
    """Each split's model, from a selection of its own. Where there is one split, `final` is that model."""
    splits = data.splits
    if final is not None and splits.kind != "folds":
        models = [final] * splits.count
    else:
        jobs = {f"fold-{fold}": (fold,) for fold in range(splits.count)}
        models = list(map(StayModel.restore, runner.keep(fit_fold, jobs, "Folds", (data,)).values()))
    return [
        FoldModel(model, splits.test(fold), usual_stay(data.known.take(splits.train(fold))))
        for fold, model in enumerate(models)
    ]


def fit_fold(data: StayData, fold: int) -> State:
    training, settings = data.training(data.splits.train(fold)), data.study.selection
    # A forced column may be too rare to vary within one fold.
    present = training.stays.select(name for name in settings.force if name in training.stays.columns)
    usable = Encoding.fit(present.columns, patients=present.patients).columns
    settings = settings.model_copy(update={"force": [name for name in settings.force if name in usable]})
    seed = seed_for(data.study.validation.seed, fold if data.splits.kind == "folds" else "final")
    identifiers = training.screening.identifiers
    return select(training.stays, training.targets, settings, seed, Runner(1), identifiers).model.state()


def tell_leaks(data: StayData) -> None:
    screening = data.final.screening
    if screening.leaks:
        names = ", ".join(f"`{name}`" for name in screening.leaks[:12])
        more = f" and {len(screening.leaks) - 12} more" if len(screening.leaks) > 12 else ""
        notice(f"The leak checks left out {names}{more}. To use one, list it under `keep`.")


def _tell(data: StayData, selected: Selected) -> None:
    tell_leaks(data)
    if not selected.columns:
        warn("No column predicts the length of stay, so every admission gets the same prediction.")
    for name in selected.columns:
        if reason := data.final.screening.suspects.get(name):
            warn(f"`{name}` was chosen, and {reason}. If it is not known at admission, add it to `exclude`.")


def _tell_of_ranking(c_index: Estimate) -> None:
    if (c_index.low or 0) > _TOO_GOOD:
        warn(
            f"A C-index of {c_index.value:.2f} is seldom possible at admission. Check whether a chosen "
            "column is filled in during the stay, and if so add it to `exclude`."
        )


def _flow(data: StayData) -> list[FlowStep]:
    flow = Flow(data.admissions.flow)
    flow.remove("Other stays of held-out patients, or nothing to split on", data.splits.fold == DROPPED)
    return flow.steps


def _events(data: StayData, parameters: int, metrics: Estimates) -> EnoughEvents:
    training, tested = data.final.stays, data.admissions.stays.select([]).take(data.splits.held_out)
    tested_events = count_patients(tested.patients[tested.ended]) if len(tested) else None
    sizes = count_patients(training.patients), count_patients(training.patients[training.discharged])
    return enough_events(TrainingSample(*sizes, parameters, metrics, is_timed=True), tested_events)


def _validation(data: StayData) -> StaySplit:
    splits = data.splits
    return StaySplit.extending(
        describe_validation(data.study.validation, splits),
        folds=splits.count,
        training_stays=len(splits.final),
        test_stays=len(splits.held_out),
        test_patients=count_patients(data.admissions.stays.patients[splits.held_out]),
    )


def with_outcomes(admissions: ReadAdmissions, stays: Stays, predictions: pl.DataFrame) -> pl.DataFrame:
    """In the table's order."""
    rows = predictions["row"].to_numpy()
    table = predictions.select(
        admissions.ids.gather(rows),
        pl.exclude("row", "fold"),
        pl.Series("days", stays.days[rows]),
        stays.outcomes.gather(rows),
        pl.col("fold") + 1,
    )
    return table[np.argsort(admissions.places[rows])]


def _precisions(data: StayData, model: StayModel, parts: list[DatePart]) -> dict[str, Any]:
    """Of the dates whose time of day the model reads."""

    def precision_of(name: str) -> Precision | None:
        return times_of_day(data.admissions.table, name).precision

    by_day = {
        part.name
        for part in parts
        if part.part in ("weekday", "month") or ((own := precision_of(part.date)) and own.by_day)
    }
    names = source_columns([name for name in model.columns if name not in by_day], parts)
    found = {name: precision_of(name) for name in of_the_table(names, data.study)}
    return {name: asdict(precision) for name, precision in found.items() if precision}


def _state(data: StayData, model: StayModel) -> State:
    (saved, arrays), training, study = model.state(), data.final.stays, data.study
    # Another hospital's outcome may be written differently, but these columns must keep their kinds.
    parts = [part for part in data.admissions.calendar.parts if part.name in model.columns]
    read_again = {
        fold_name(name) for name in (*source_columns(model.columns, parts), study.admissions.id or "")
    }
    # This morning's few rows may not show whether the day or the month comes first, or what is a code.
    outcome = study.outcome
    placing = (study.admissions.patient, outcome.admitted, outcome.discharged, outcome.length)
    date_formats = {
        name: ColumnFormat(
            date_order=known.date_order,
            is_timed=known.is_timed,
            time_column=known.time_column,
            clock_style=known.clock_style,
            none_codes=known.none_codes,
            lost_after=known.lost_after,
        )
        for name, known in data.admissions.table.formats.items()
        if name in map(fold_name, filter(None, placing))
        and (known.date_order or known.time_column or known.none_codes or known.lost_after)
    }
    return {
        "model": saved,
        "date_formats": saved_formats(date_formats),
        "formats": saved_formats(
            {name: known for name, known in data.admissions.table.formats.items() if name in read_again}
            | of_links(data.admissions.table.formats)
        ),
        "distributions": {
            name: trained_distribution(training.columns[name], training.patients) for name in model.kinds
        },
        "date_parts": list(map(asdict, parts)),
        "precisions": _precisions(data, model, parts),
        "usual": usual_stay(training),
    }, arrays
