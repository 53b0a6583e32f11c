"""The table measurement as a long table, with concepts named and each record in its stay."""

from collections.abc import Iterator

import polars as pl

from decursus.notices import notice
from decursus.study.schema import Table
from decursus.tables.dictionary import Dictionary, code_key
from decursus.tables.formats import Formats
from decursus.tables.omop.cdm import Cdm, concept_ids, keys, named, times, words
from decursus.tables.omop.visits import PERSON, VISIT, in_visits, visit_spans
from decursus.tables.rows import Rows
from decursus.tables.sources.cells import named_cells

_CONCEPT, _WORD, _UNIT = "measurement_concept_id", "value_as_concept_id", "unit_concept_id"
_SOURCE = "measurement_source_value"
_FEWEST_MIDNIGHTS = 20


def read_measurements(cdm: Cdm, formats: Formats, by_person: bool) -> Iterator[pl.DataFrame]:
    """`by_person` keeps the records from outside the study's visits too."""
    visits = visit_spans(cdm, cdm.of_visitors()).filter("is_chosen")
    variables, concepts = _survey(cdm, formats, visits[PERSON].unique())
    needed = [PERSON, _CONCEPT, "measurement_date"]
    optional = [VISIT, "measurement_datetime", "measurement_time", "value_as_number", _WORD, _UNIT, _SOURCE]
    optional += ["unit_source_value", "value_source_value"]
    given = 0
    for rows in cdm.pieces("measurement", needed, optional, cdm.of_visitors()):
        rows = rows.filter(keys(rows, PERSON).is_in(visits[PERSON].implode()).fill_null(False))
        records = _records(rows, variables, concepts)
        if not by_person:
            records = in_visits(records, visits, "time").drop_nulls(VISIT)
        given += records.height
        if records.height:
            yield records
    if not given:
        yield records


def _survey(cdm: Cdm, formats: Formats, persons: pl.Series) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each variable's code, name and whether it has dates alone; and every concept that is used.

    This takes a pass of its own, so that neither depends on the order of the rows.
    """
    optional = [_WORD, _UNIT, _SOURCE, "measurement_datetime"]
    counts, ids = [], set()
    for rows in cdm.pieces("measurement", [PERSON, _CONCEPT], optional, cdm.of_visitors()):
        rows = rows.filter(keys(rows, PERSON).is_in(persons.implode()).fill_null(False))
        ids |= {one for name in (_CONCEPT, _WORD, _UNIT) for one in concept_ids(rows, name).unique() if one}
        exact = times(rows, "measurement_datetime")
        seen = pl.DataFrame({"code": _codes(rows), "at_midnight": exact == exact.dt.truncate("1d")})
        counts.append(
            seen.group_by("code").agg(midnights=pl.sum("at_midnight"), timed=(~pl.col("at_midnight")).sum())
        )
    concepts = cdm.concepts(ids)
    variables = pl.concat(counts).drop_nulls("code").group_by("code").sum().sort("code")
    table = Rows("the table concept", [named_cells("", concepts.get_columns())], Table(), {})
    names = Dictionary(table, concepts["id"].cast(pl.String), ["name"], "name", formats).names(
        variables["code"]
    )
    return variables.with_columns(name=names, by_day=_by_day(variables, formats)), concepts


def _by_day(variables: pl.DataFrame, formats: Formats) -> pl.Series:
    """The CDM writes midnight where a source gave only the date. A model recalls for which variables."""
    untimed = (variables["timed"] == 0) & (variables["midnights"] >= _FEWEST_MIDNIGHTS)
    known = [formats[code_key(code)] for code in variables["code"]]
    # Where nothing has a time of day, the rule for any table of dates applies.
    for own, is_untimed in zip(known, untimed & (variables["timed"].sum() > 0), strict=True):
        own.only_days |= is_untimed and not own.is_fitted
    by_day = pl.Series([own.only_days for own in known], dtype=pl.Boolean)
    if by_day.any():
        notice(
            f"{by_day.sum():,} measurement concepts have dates alone, so each record counts at its day's end."
        )
    return by_day


def _codes(rows: Rows) -> pl.Series:
    """Tests that were never mapped all have the concept 0, so their source's own code tells them apart."""
    codes = concept_ids(rows, _CONCEPT).cast(pl.String)
    return codes.fill_null(words(rows, _SOURCE) + " (unmapped)") if codes.has_nulls() else codes


def _records(rows: Rows, variables: pl.DataFrame, concepts: pl.DataFrame) -> pl.DataFrame:
    code, exact, number = pl.col("code"), pl.col("measurement_datetime"), rows.raw("value_as_number")
    cells = pl.DataFrame(
        [
            *(keys(rows, column) for column in (VISIT, PERSON)),
            *(concept_ids(rows, column) for column in (_WORD, _UNIT)),
            *(words(rows, column) for column in ("unit_source_value", "value_source_value")),
            times(rows, "measurement_datetime"),
            _codes(rows).alias("code"),
            rows.text("value_as_number").alias("number"),
        ]
    )
    end_of_day = pl.duration(days=1, milliseconds=-1)
    is_by_day = code.is_in(variables.filter("by_day")["code"].implode())
    time = pl.when(is_by_day).then(exact.dt.truncate("1d") + end_of_day).otherwise(exact)
    if cells["measurement_datetime"].has_nulls():
        clock = words(rows, "measurement_time").str.extract(r"(?:^|[ T])(\d\d?:\d\d)")
        since_midnight = (
            clock.str.to_time("%H:%M", strict=False).cast(pl.Duration("ns")).cast(pl.Duration("us"))
        )
        time = time.fill_null(
            pl.lit(times(rows, "measurement_date")) + pl.lit(since_midnight).fill_null(end_of_day)
        )
    word = named(pl.col(_WORD), concepts)
    value = pl.coalesce("number", word, "value_source_value", pl.format("concept {}", _WORD))
    return cells.select(
        VISIT,
        PERSON,
        time=time,
        variable=code.replace_strict(
            variables["code"], variables["name"], default=None, return_dtype=pl.String
        ),
        value=value if number.has_nulls() or not number.dtype.is_numeric() else pl.lit(number),
        unit=named(pl.col(_UNIT), concepts, "code").fill_null(pl.col("unit_source_value")),
    )
