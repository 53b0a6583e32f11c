"""Gives a study's section the cells of its part of the CDM."""

from collections.abc import Iterator
from typing import TypeVar, cast

import polars as pl

from decursus.errors import InputError
from decursus.notices import notice
from decursus.study.omop import is_view
from decursus.study.schema import CodeTable, Measurements, OmopView, Study, Table
from decursus.tables.formats import Formats
from decursus.tables.omop.cdm import Cdm
from decursus.tables.omop.conditions import read_conditions
from decursus.tables.omop.measurements import read_measurements
from decursus.tables.omop.visits import PERSON, VISIT, read_visits
from decursus.tables.sources.cells import Cells

AnyStudy = TypeVar("AnyStudy", bound=Study)


def read_view(view: OmopView, table: Table, formats: Formats) -> Iterator[Cells]:
    cdm = Cdm(view.layout, table.date_format)
    if isinstance(table, Measurements):
        if not cdm.has("measurement"):
            raise InputError(
                "The OMOP data has no table measurement. Add it, or fit a study with `measurements = []`."
            )
        frames = read_measurements(cdm, formats, by_person=table.id is None)
    else:
        frames = iter([read_conditions(cdm, table) if isinstance(table, CodeTable) else read_visits(cdm)])
    for frame in frames:
        # These rows are in no file, so a message points to a faulty one by its ids.
        owner = pl.coalesce(pl.format("of visit {}", VISIT), pl.format("of person {}", PERSON))
        yield Cells(view.name, frame, lines=frame.select(owner).to_series())


def without_absent_conditions(study: AnyStudy) -> AnyStudy:
    """Conditions are read by default, so data that has none is no fault."""
    views = [table for table in study.codes if is_view(table)]
    if not views or _has_conditions(Cdm(views[0].path.layout)):
        return study
    notice("The OMOP data has no conditions, so the model uses none.")
    others = [table for table in study.codes if not is_view(table)]
    return cast(AnyStudy, study.model_copy(update={"codes": others}))


def _has_conditions(cdm: Cdm) -> bool:
    table = "condition_occurrence"
    return cdm.has(table) and any(rows.height for rows in cdm.pieces(table, ["person_id"]))
