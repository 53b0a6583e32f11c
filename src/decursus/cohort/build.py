"""From a risk study to its cohort: to fit a model, or as a fitted model reads new data."""

from dataclasses import replace
from functools import partial
from typing import TypedDict

import numpy as np

from decursus.arrays import Floats, Ints
from decursus.cohort.assembly import assemble
from decursus.cohort.choosing.baseline import baseline_matrix, choose_baseline, known_in_time
from decursus.cohort.choosing.coverage import coverage
from decursus.cohort.choosing.leak_sample import Leaks, find_variable_leaks, label_copies, sample_training
from decursus.cohort.choosing.series import choose_series, with_repeats
from decursus.cohort.cohort import Cohort, Levels
from decursus.cohort.completeness import require_whole_feed, tell_of_unmeasured
from decursus.cohort.drift import (
    check_drift,
    new_distributions,
    recorded_variables,
    tell_of_constants,
    trained_distributions,
)
from decursus.cohort.labelling import Labelled, label_points, unlabelled
from decursus.cohort.layouts import expand
from decursus.cohort.linking import added_columns, added_to_choose_from
from decursus.cohort.pace import pace_of
from decursus.cohort.points import Points, PredictedUntil, find_points
from decursus.cohort.reading.records import Spool
from decursus.cohort.reading.roles import outcome_variables
from decursus.cohort.reading.sources import Sources, SubjectValues
from decursus.cohort.risk_data import RiskData
from decursus.cohort.splitting import split_points
from decursus.cohort.vocabulary import Vocabulary
from decursus.cohort.words import Words
from decursus.columns.flow import Flow
from decursus.columns.patients import naming_patients
from decursus.errors import InputError
from decursus.evaluation.splits import DROPPED, Splits
from decursus.notices import silenced
from decursus.study.now import Now
from decursus.study.schema import RiskStudy
from decursus.tables.parsing.dates import NUMBERS
from decursus.tables.text import fold_name


class _SeriesFields(TypedDict):
    """Those of a `Cohort` that hold the measurements."""

    variables: tuple[str, ...]
    values: Floats
    times: Floats
    offsets: Ints


class _BaselineFields(TypedDict):
    baseline_names: tuple[str, ...]
    baseline_levels: tuple[Levels, ...]
    baseline: Floats
    spellings: dict[str, dict[str, str]]


@naming_patients
def build_cohort(study: RiskStudy) -> RiskData:
    """Labels and splits the study's data, and chooses its variables on the training patients."""
    expanded, flow = expand(study), Flow()
    sources = Sources(expanded.study, None, labelled=True, points=expanded.points)
    points = find_points(sources, expanded.points, flow)
    labelled = label_points(sources, points, flow)
    validation, splits, labelled = split_points(sources, points, labelled, expanded.split, flow)
    study = study.model_copy(update={"validation": validation, "time_unit": sources.clock.unit})
    if expanded.points is None:  # a layout's own outcome and prediction time are defaults to fill in
        study = study.model_copy(
            update={key: getattr(expanded.study, key) for key in ("outcome", "prediction")}
        )
    return data_to_fit(study, sources, points, labelled, splits, flow)


def data_to_fit(
    study: RiskStudy, sources: Sources, points: Points, labelled: Labelled, splits: Splits, flow: Flow
) -> RiskData:
    kept = sources.records.copy() if splits.kind == "folds" else None
    cohort, vocabulary, left_out = _learn(sources, points, labelled, splits.final, flow)
    return RiskData(
        study,
        sources,
        cohort,
        vocabulary,
        splits,
        vocabulary.distributions,
        flow.steps,
        left_out,
        labelled.outcome_values,
        partial(_fold_cohorts, sources, kept, points, labelled, splits, cohort) if kept else None,
    )


@naming_patients
def build_unsplit(study: RiskStudy, labelled: bool) -> Cohort:
    """Chooses variables on everyone. Without labels, nothing is checked for leaks."""
    expanded, flow = expand(study, outcomes=labelled), Flow()
    sources = Sources(expanded.study, None, labelled, expanded.points)
    points = find_points(sources, expanded.points, flow, None if labelled else PredictedUntil())
    found = label_points(sources, points, flow) if labelled else None
    return _learn(sources, points, found, np.arange(len(points.times)), flow)[0]


@naming_patients
def read_for_model(
    study: RiskStudy, vocabulary: Vocabulary, labelled: bool, now: Now = None, at_now: bool = False
) -> RiskData:
    """New data in the variables and levels that a model was fitted on, with a word on how it differs.

    Without labels a schedule runs to `now`. `at_now` keeps only those who are in, and adds a row for now.
    """
    baseline = [column.name for column in vocabulary.baseline]
    expanded, flow = expand(study, outcomes=labelled, baseline=baseline), Flow()
    sources = Sources(expanded.study, vocabulary, labelled, expanded.points, needs_ends=at_now)
    present = PredictedUntil(now, at_now, vocabulary.pace.usual_gap if vocabulary.pace else 0)
    points = find_points(sources, expanded.points, flow, None if labelled else present)
    found = label_points(sources, points, flow) if labelled else unlabelled(sources, points)
    return data_for_model(study, sources, points, found, vocabulary, labelled, flow)


def data_for_model(
    study: RiskStudy,
    sources: Sources,
    points: Points,
    found: Labelled,
    vocabulary: Vocabulary,
    labelled: bool,
    flow: Flow,
) -> RiskData:
    recorded, words = recorded_variables(sources, vocabulary), Words.of(sources, vocabulary)
    cohort = _cohort(sources, points, found, known_in_time(sources, points), vocabulary, flow)
    distributions = new_distributions(
        cohort, np.bincount(points.subjects, minlength=len(sources.ids)) > 0, vocabulary.distributions
    )
    check_drift(vocabulary, cohort, distributions, sources, recorded, reported=labelled)
    if labelled:
        require_whole_feed(sources, cohort, vocabulary, cohort.followed)
        tell_of_unmeasured(cohort, cohort.followed)
    splits = Splits("test", np.where(cohort.follow_up.is_followed, 0, DROPPED))
    return RiskData(
        study,
        sources,
        cohort,
        vocabulary,
        splits,
        distributions,
        flow.steps,
        {},
        found.outcome_values,
        words=words,
    )


def _learn(
    sources: Sources, points: Points, labelled: Labelled | None, training: Ints, flow: Flow
) -> tuple[Cohort, Vocabulary, dict[str, str]]:
    """The cohort, how it was read, and the reason for each thing left out."""
    if not len(training):
        raise InputError("No subject has a prediction time. Check `time` and `start`.")
    baseline = known_in_time(sources, points)
    seen_until = points.last(len(sources.ids), training)
    vocabulary, left_out = _choose(sources, points, labelled, baseline, seen_until)
    cohort = _cohort(sources, points, labelled or unlabelled(sources, points), baseline, vocabulary, flow)
    vocabulary = replace(
        vocabulary,
        distributions=trained_distributions(cohort, seen_until > -np.inf),
        pace=pace_of(cohort, training) if sources.schedule and not sources.every_visit else None,
    )
    tell_of_constants(cohort, vocabulary)
    tell_of_unmeasured(cohort, cohort.followed)
    return replace(cohort, vocabulary=vocabulary), vocabulary, left_out


def _fold_cohorts(
    sources: Sources, records: Spool, points: Points, labelled: Labelled, splits: Splits, final: Cohort
) -> list[Cohort]:
    """Each fold's own choice of inputs. Folds that choose alike share their arrays."""
    assert final.vocabulary is not None
    by_series, by_inputs = {final.vocabulary.series: final}, {final.vocabulary.inputs: final}
    cohorts = []
    with silenced():
        baseline = known_in_time(sources, points)
        for fold in range(splits.count):
            sources.records = records.copy()
            seen_until = points.last(len(sources.ids), splits.train(fold))
            own = _choose(sources, points, labelled, baseline, seen_until)[0]
            if own.series not in by_series:
                by_series[own.series] = replace(final, **_series(sources, points, own, Flow()))
            if own.inputs not in by_inputs:
                columns = _baseline(sources, points, baseline, own)
                by_inputs[own.inputs] = replace(by_series[own.series], vocabulary=own, **columns)
            cohorts.append(by_inputs[own.inputs])
    return cohorts


def _choose(
    sources: Sources,
    points: Points,
    labelled: Labelled | None,
    baseline: list[SubjectValues],
    seen_until: Floats,
) -> tuple[Vocabulary, dict[str, str]]:
    codes, training = sources.codes, seen_until > -np.inf
    covered = coverage(sources.records, codes, sources.patients, seen_until)
    if labelled is None:
        truth, leaks, covered = None, Leaks({}, set()), covered._replace(fewest=1)
    else:
        records_each = covered.records.sum() / training.sum()
        truth, sample = sample_training(sources.records, points, labelled.recorded, training, records_each)
        copies = label_copies(codes, sample, truth, points, labelled.labels) if sources.every_visit else set()
        leaks = find_variable_leaks(codes, sample, truth, sources.patients, copies)
    choice = choose_series(codes, covered, leaks, sources.study.model.max_variables)
    if sources.tables and not choice.series:
        reasons = "; ".join(f"`{name}`: {why}" for name, why in list(choice.left_out.items())[:5])
        raise InputError(
            f"No variable can be modelled{f' ({reasons})' if reasons else ''}. "
            "Check [measurements], `time_unit` and the prediction time."
        )
    modelled = {series.key for series in choice.series}
    for table in sources.tables:
        table.require_readable(modelled)
    baseline = [*baseline, *added_to_choose_from(sources, training)]
    columns, left_out = choose_baseline(
        sources, baseline, training, truth, points.first(len(training)), covered.fewest
    )
    if not (choice.series or columns):
        reasons = "; ".join(f"`{name}`: {why}" for name, why in list(left_out.items())[:5])
        raise InputError(
            f"No column can be modelled{f' ({reasons})' if reasons else ''}. Under [subjects], list what is "
            "known at the prediction as `baseline`, or what is known only later as `exclude`."
        )
    # A long table's rare name may be one patient's free text, so the model does not keep it.
    common = {key for key, count in covered.patients_by_variable.items() if count >= covered.fewest}
    met = common | codes.columns | {fold_name(name) for name in left_out}
    vocabulary = Vocabulary(
        series=with_repeats(choice.series, codes, sources.records),
        baseline=columns,
        passed_over=tuple(sorted(met - modelled)),
        times=sources.kind,
        counts_visits=sources.clock.unit == "visits" and not sources.dated,
        needs_start=sources.kind != NUMBERS
        or sources.clock.starts.kind == NUMBERS
        or any(column.kind == "date" for column in columns),
        formats=sources.formats.of_model(modelled | outcome_variables(sources.study)),
        distributions=(),
        had_rare_names=bool(codes.names.keys() - met),
    )
    return vocabulary, left_out | choice.left_out


def _cohort(
    sources: Sources,
    points: Points,
    labelled: Labelled,
    baseline: list[SubjectValues],
    vocabulary: Vocabulary,
    flow: Flow,
) -> Cohort:
    return Cohort(
        **_series(sources, points, vocabulary, flow),
        **_baseline(sources, points, baseline, vocabulary),
        ids=np.array(sources.ids, object),
        patients=sources.patients,
        point_subjects=points.subjects,
        follow_up=labelled.follow_up,
        horizons=labelled.horizons,
        vocabulary=vocabulary,
    )


def _series(sources: Sources, points: Points, vocabulary: Vocabulary, flow: Flow) -> _SeriesFields:
    """This empties `sources.records`."""
    unplaced = {
        "Rows without a time or a variable": sum(table.undated + table.unnamed for table in sources.tables),
        "Of a variable that the study excludes": sum(table.excluded for table in sources.tables),
        "Of an id that is not among the subjects": sources.strangers,
        "Of a subject with no start time": sources.unstarted,
    }
    by_patient = any(table.by_patient for table in sources.tables)
    copied = ", once for each stay of their patient" if by_patient else ""
    if not sources.tables:
        flow = Flow()  # which no report shows
    flow.start(f"Measurements{copied}", sources.records.size + sum(unplaced.values()), "measurements")
    for reason, count in unplaced.items():
        flow.remove(reason, count)
    series = assemble(
        sources.records, sources.codes, vocabulary.series, points.last(len(sources.ids)), sources.ids
    )
    flow.remove("After the subject's last prediction", series.too_late)
    flow.remove("Of a variable or result that is not modelled", series.not_modelled)
    flow.remove("Copies of another record", series.copies)
    variables = tuple(one.name for one in vocabulary.series)
    return {"variables": variables, "values": series.values, "times": series.times, "offsets": series.offsets}


def _baseline(
    sources: Sources, points: Points, baseline: list[SubjectValues], vocabulary: Vocabulary
) -> _BaselineFields:
    baseline = [*baseline, *added_columns(sources, (column.name for column in vocabulary.baseline))]
    written = {fold_name(column.origin.name): column.origin.spellings for column in baseline}
    return {
        "spellings": {
            name: {level: str(written.get(fold_name(name), {}).get(level, level)) for level in levels}
            for name, _, levels in vocabulary.baseline
            if levels
        },
        "baseline_names": tuple(column.name for column in vocabulary.baseline),
        "baseline_levels": tuple(column.levels for column in vocabulary.baseline),
        "baseline": baseline_matrix(sources, points, baseline, vocabulary.baseline),
    }
