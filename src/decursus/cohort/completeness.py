"""Signs that an export of measurements is incomplete."""

import numpy as np

from decursus.arrays import Ints
from decursus.cohort.cohort import Cohort
from decursus.cohort.pace import PARTS, lost_parts, pace_of
from decursus.cohort.reading.sources import Sources
from decursus.cohort.vocabulary import Vocabulary
from decursus.columns.drift import how_to_accept, is_accepted
from decursus.errors import InputError
from decursus.notices import notice, warn


def require_whole_feed(sources: Sources, cohort: Cohort, vocabulary: Vocabulary, rows: Ints) -> None:
    """Stops if the measurements before these predictions miss a part of the time that training had."""
    trained = vocabulary.pace
    if not (trained and sources.predicts_once and (new := pace_of(cohort, rows))):
        return
    times = [table.settings.time for table in sources.tables]
    accepted = any(is_accepted(time, sources.study.accept_shift) for time in times)
    if not accepted and (lost := lost_parts(trained, new)):
        part, hours = lost[-1], cohort.point_times[rows[0]] / PARTS
        raise InputError(
            f"{sources.tables[0].source}: only {new.covered[part]:.0%} of subjects have a measurement from "
            f"{part * hours:.4g} to {(part + 1) * hours:.4g} hours after their start, against "
            f"{trained.covered[part]:.0%} in training. Export all records up to the prediction time, or give "
            f"--now if that has not yet come. {how_to_accept(times[0])}"
        )


def tell_of_unmeasured(cohort: Cohort, rows: Ints) -> None:
    if not cohort.variables:
        return
    predicted = np.unique(cohort.point_subjects[rows])
    records = np.diff(cohort.offsets[:: len(cohort.variables)])[predicted]
    if count := int((records == 0).sum()):
        text = (
            f"{count:,} of {len(predicted):,} subjects have no measurement that the model reads by their "
            "prediction time, so their risk rests on the baseline."
        )
        if count * 10 > len(predicted) and count >= 5:
            warn(f"{text} Check that the export is whole, and its ids and times.")
        else:
            notice(text)
