"""The study's visits as stays, each with its person and with how it ended."""

import polars as pl

from decursus.errors import InputError
from decursus.notices import notice, warn
from decursus.study.omop import ALIVE, DIED, LEFT_ALIVE, STILL_IN
from decursus.tables.omop.cdm import Cdm, concept_ids, keys, moments, named, times, words
from decursus.tables.rows import Rows

_STILL_PATIENT, _PATIENT_DIED = 32220, 4216643
_SEXES = {8507: "male", 8532: "female"}
# In 5.4, and in 5.3.
_FROM = ("admitted_from_concept_id", "admitting_source_concept_id")
_TO = ("discharged_to_concept_id", "discharge_to_concept_id")
_CONCEPTS = ("visit_type", "admitted_from", "discharged_to", "race", "ethnicity")
_COLUMNS = (
    "visit_occurrence_id", "person_id", "admitted", "discharged", "last_seen", "status", "age", "sex",
    *_CONCEPTS, "care_site_id", "died_on", "vital_status", "followed_until",
)  # fmt: skip
VISIT, PERSON = "visit_occurrence_id", "person_id"


def visit_spans(cdm: Cdm, where: str | None) -> pl.DataFrame:
    """Visits of every kind. `last_seen` is the end, or the export's time for a visit that `goes_on`."""
    needed = [VISIT, PERSON, "visit_concept_id", "visit_start_date", "visit_end_date"]
    optional = ["visit_start_datetime", "visit_end_datetime", "visit_type_concept_id", "care_site_id"]
    visits = pl.concat(map(_spans, cdm.pieces("visit_occurrence", needed, [*optional, *_FROM, *_TO], where)))
    return visits.with_columns(
        is_chosen=pl.col("visit_type").is_in(cdm.layout.visit_concepts).fill_null(False)
    )


def _spans(rows: Rows) -> pl.DataFrame:
    origin, destination = (
        concept_ids(rows, new).fill_null(concept_ids(rows, old)) for new, old in (_FROM, _TO)
    )
    goes_on = (concept_ids(rows, "visit_type_concept_id") == _STILL_PATIENT) | (destination == _STILL_PATIENT)
    return pl.DataFrame(
        {
            VISIT: keys(rows, VISIT),
            PERSON: keys(rows, PERSON),
            "visit_type": concept_ids(rows, "visit_concept_id"),
            "admitted": moments(rows, "visit_start"),
            "last_seen": moments(rows, "visit_end"),
            "goes_on": goes_on.fill_null(False),
            "admitted_from": origin,
            "discharged_to": destination,
            "care_site_id": keys(rows, "care_site_id"),
        }
    )


def in_visits(records: pl.DataFrame, visits: pl.DataFrame, time: str) -> pl.DataFrame:
    """Gives a record that names none of `visits` the one of them, if any, in whose course it was made."""
    is_tied = pl.col(VISIT).is_in(visits[VISIT].implode()).fill_null(False)
    tied, loose = (
        records.filter(is_tied),
        records.filter(~is_tied).with_columns(pl.lit(None, pl.String).alias(VISIT)),
    )
    if not loose.height:
        return tied
    end = pl.col("last_seen")
    spans = visits.drop_nulls("admitted").select(
        PERSON,
        visit=VISIT,
        since="admitted",
        until=pl.when(end == end.dt.truncate("1d"))
        .then(end + pl.duration(days=1, microseconds=-1))
        .otherwise(end),
    )
    placed = (
        loose.drop_nulls(time)
        .sort(time)
        .join_asof(
            spans.sort("since", "until", "visit", nulls_last=True),
            left_on=time,
            right_on="since",
            by=PERSON,
            check_sortedness=False,
        )
    )
    during = pl.when((pl.col(time) <= pl.col("until")).fill_null(True)).then("visit")
    return pl.concat([tied, placed.with_columns(during.alias(VISIT)).select(tied.columns)])


def read_visits(cdm: Cdm) -> pl.DataFrame:
    every = visit_spans(cdm, None)
    visits, persons = every.filter("is_chosen"), _persons(cdm)
    visits = visits.join(persons, on=PERSON, how="left")
    ids = {one for column in (*_CONCEPTS, "gender") for one in visits[column].drop_nulls().unique()}
    concepts = cdm.concepts(ids | set(every["visit_type"].drop_nulls().unique()))
    _tell_of_other_visits(every, concepts)
    if strangers := visits.join(persons, on=PERSON, how="anti").height:
        warn(f"{strangers:,} visits are of persons whom the table person lacks, and have no age or sex.")
    sex = pl.col("gender").replace_strict(_SEXES, default=None, return_dtype=pl.String)
    visits = _with_endings(visits.join(_deaths(cdm), on=PERSON, how="left"))
    return (
        _with_follow_up(visits, cdm)
        .with_columns(
            *(_name_or_id(column, concepts) for column in _CONCEPTS),
            age=_age(),
            sex=pl.coalesce(sex, _name_or_id("gender", concepts), "gender_as_written"),
        )
        .select(_COLUMNS)
        .sort(pl.col(VISIT).str.len_bytes(), VISIT)
    )


def _name_or_id(column: str, concepts: pl.DataFrame) -> pl.Expr:
    return named(pl.col(column), concepts).fill_null(pl.format("concept {}", column)).alias(column)


def _tell_of_other_visits(visits: pl.DataFrame, concepts: pl.DataFrame) -> None:
    others = visits.filter(~pl.col("is_chosen"))
    counts = others.group_by(id="visit_type").len().sort("len", "id", descending=True).head(6)
    kinds = ", ".join(
        f"{name} ({id or 0})" if name else str(id or 0)
        for id, name in counts.select("id", name=named(pl.col("id"), concepts)).rows()
    )
    if others.height == visits.height:
        raise InputError(
            "No visit is of a kind that `visits` under [data] lists, by default an inpatient's. "
            f"The table visit_occurrence has {kinds or 'no rows'}."
        )
    if others.height:
        notice(f"{others.height:,} visits are left out, since `visits` under [data] does not list: {kinds}.")


def _persons(cdm: Cdm) -> pl.DataFrame:
    needed = [PERSON, "gender_concept_id", "year_of_birth"]
    optional = ["month_of_birth", "day_of_birth", "birth_datetime", "gender_source_value"]
    optional += ["race_concept_id", "ethnicity_concept_id"]

    def read(rows: Rows) -> pl.DataFrame:
        born = rows.raw("birth_datetime").cast(pl.String).str.head(10).str.to_date("%Y-%m-%d", strict=False)
        month = rows.numbers("month_of_birth").fill_null(born.dt.month())
        day = rows.numbers("day_of_birth").fill_null(born.dt.day()).fill_null(1)
        return pl.DataFrame(
            {
                PERSON: keys(rows, PERSON),
                "born": rows.numbers("year_of_birth"),
                "birthday": 100 * month + day,
                "gender_as_written": words(rows, "gender_source_value"),
                **{one: concept_ids(rows, f"{one}_concept_id") for one in ("gender", "race", "ethnicity")},
            }
        )

    persons = pl.concat(map(read, cdm.pieces("person", needed, optional, cdm.of_visitors()))).unique()
    if len(twice := persons.filter(pl.col(PERSON).is_duplicated())[PERSON]):
        raise InputError(f"The table person has different rows for the person {twice.min()!s}. Keep one.")
    return persons


def _age() -> pl.Expr:
    """In completed years. Where only the year of birth is known, it is the difference of the years."""
    admitted = pl.col("admitted").dt
    before_birthday = 100 * admitted.month().cast(pl.Int32) + admitted.day() < pl.col("birthday")
    return admitted.year() - pl.col("born") - before_birthday.fill_null(False)


def _deaths(cdm: Cdm) -> pl.DataFrame:
    deaths = [pl.DataFrame(schema={PERSON: pl.String, "died_on": pl.Datetime("us")})]
    if cdm.has("death"):
        for rows in cdm.pieces("death", [PERSON, "death_date"], ["death_datetime"], cdm.of_visitors()):
            deaths.append(pl.DataFrame({PERSON: keys(rows, PERSON), "died_on": moments(rows, "death")}))
    else:
        warn("There is no table death, so only a visit that was discharged to `Patient died` ends in one.")
    return pl.concat(deaths).group_by(PERSON).min()


def _with_endings(visits: pl.DataFrame) -> pl.DataFrame:
    """A death ends the person's last visit to have begun by then, unless they had left."""
    start, end, death, destination = map(pl.col, ("admitted", "last_seen", "died_on", "discharged_to"))
    day = death.dt.truncate("1d")
    has_begun = start.dt.date() <= day
    is_last = start == pl.when(has_begun).then(start).max().over(PERSON)
    # With times of day and a destination, a death later on the day of discharge can be told apart.
    had_left = (end.dt.date() < day) | (destination.is_not_null() & (end > day) & (death > end))
    by_date = is_last & (pl.col("goes_on") | ~had_left.fill_null(False))
    dies, goes_on = pl.col("dies"), pl.col("goes_on") & ~pl.col("dies")
    is_closed_late = dies & has_begun & (end.is_null() | (end.dt.date() > day))
    # Among ends with a time of day, a date alone must not put a visit's end before its start.
    lacks_time = (end == start.dt.truncate("1d")) & (end != end.dt.truncate("1d")).any()
    left = pl.when(end.is_not_null()).then(pl.lit(LEFT_ALIVE))
    return (
        visits.with_columns(dies=(by_date | (destination == _PATIENT_DIED)).fill_null(False))
        .with_columns(last_seen=pl.when(is_closed_late).then(death).otherwise(end))
        .with_columns(last_seen=pl.when(lacks_time).then(start).otherwise(end))
        .with_columns(
            discharged=pl.when(~goes_on).then(end),
            status=pl.when(dies).then(pl.lit(DIED)).when(goes_on).then(pl.lit(STILL_IN)).otherwise(left),
            # A date alone would put the death before that day's records.
            died_on=pl.coalesce(pl.when(dies).then(end).min().over(PERSON), death),
        )
    )


def _with_follow_up(visits: pl.DataFrame, cdm: Cdm) -> pl.DataFrame:
    """A person is known to be alive to the end of the observation period in which the visit began."""
    periods = [
        pl.DataFrame(schema={PERSON: pl.String, "since": pl.Datetime("us"), "until": pl.Datetime("us")})
    ]
    ends = {"since": "observation_period_start_date", "until": "observation_period_end_date"}
    if cdm.has("observation_period"):
        for rows in cdm.pieces("observation_period", [PERSON, *ends.values()], where=cdm.of_visitors()):
            dates = {name: times(rows, column) for name, column in ends.items()}
            periods.append(pl.DataFrame({PERSON: keys(rows, PERSON), **dates}))
    begun = visits.select(VISIT, PERSON, "admitted").join(pl.concat(periods), on=PERSON)
    observed = begun.filter(pl.col("admitted").dt.date().is_between("since", "until")).group_by(VISIT)
    until, death = pl.max_horizontal("until", "last_seen"), pl.col("died_on")
    # A death after the period must not count, as those who lived on were not followed for that long.
    is_dead = (death.dt.date() <= until.dt.date()).fill_null(False)
    return visits.join(observed.agg(pl.col("until").max()), on=VISIT, how="left").with_columns(
        vital_status=pl.when(is_dead).then(pl.lit(DIED)).otherwise(pl.lit(ALIVE)),
        followed_until=pl.when(is_dead).then(death).otherwise(until),
    )
