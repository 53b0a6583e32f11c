from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_studies import build, changed, files, log, records_of, study, ward, with_rows

import decursus as dc
from decursus import limits
from decursus.cohort import assembly
from decursus.cohort.build import build_cohort, read_for_model
from decursus.cohort.choosing import coverage
from decursus.cohort.reading import records
from decursus.columns.flow import FlowStep
from decursus.estimators.alignment import align
from decursus.notices import collecting
from decursus.study.load import load_study
from decursus.tables import read

LABS, STAYS = ward()
PLAIN = build(LABS, STAYS)
WIDE = LABS.pivot("test", index=["id", "hour"], values="value")
AS_WIDE = {"variable": None, "value": None}
MIDNIGHT = datetime(2024, 3, 1)


def dated(labs=LABS, stays=STAYS):
    stays = stays.with_columns(admitted=MIDNIGHT + pl.duration(minutes=pl.int_range(pl.len()) * 977))
    labs = labs.join(stays.select("id", "admitted"), on="id")
    labs = labs.with_columns(hour=pl.col("admitted") + pl.duration(hours="hour")).drop("admitted")
    return labs, stays.with_columns(ended=pl.col("admitted") + pl.duration(hours="ended"))


rows = st.tuples(
    st.sampled_from(["s000", "s001", "s119"]),
    st.integers(-2, 50).map(float),
    st.sampled_from(["Heart Rate", "creatinine"]),
    st.integers(0, 4).map(float),
)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(rows, min_size=1, max_size=60))
def test_each_series_is_its_rows_up_to_the_prediction_sorted(more):
    labs = with_rows(LABS, more)
    cohort = build(labs, STAYS).cohort
    for (subject, variable), own in labs.filter(pl.col("id").is_in(["s000", "s001", "s119"])).group_by(
        "id", "test"
    ):
        expected = sorted(
            {(hour, float(np.float32(value))) for _, hour, _, value in own.rows() if hour <= 48}
        )
        assert records_of(cohort, subject, variable) == expected


def test_wide_split_and_dated_tables_give_the_same_cohort():
    long = study(LABS, STAYS)["measurements"]
    two = [
        long | {"path": LABS.filter(pl.col("test") == "creatinine")},
        {"path": WIDE.drop("creatinine"), "id": "id", "time": "hour"},
    ]
    for data in (
        build(WIDE, STAYS, measurements=AS_WIDE),
        build(LABS, STAYS, measurements=two),
        build(*dated(), subjects={"start": "admitted"}, time_unit=None),
        build(WIDE.join(STAYS, on="id"), None, measurements=AS_WIDE),
        build(
            LABS.with_columns(pl.col("hour") + 100),
            STAYS.with_columns(pl.col("ended") + 100, zero=100),
            subjects={"start": "zero"},
        ),
    ):
        assert data.fingerprint == PLAIN.fingerprint


@pytest.mark.parametrize("hours", range(1, 48, 5))
def test_a_record_at_the_prediction_time_is_seen_whatever_the_unit(hours):
    labs = with_rows(LABS, [("s001", float(hours), "creatinine", 9.0)])
    in_weeks = labs.with_columns(pl.col("hour") / 168), STAYS.with_columns(pl.col("ended") / 168)
    cohort = build(*in_weeks, time_unit="weeks", prediction={"at": f"{hours * 60} minutes"}).cohort
    assert records_of(cohort, "s001", "creatinine")[-1] == (hours, 9)


def test_records_tied_to_a_patient_reach_each_stay_from_its_own_start():
    labs, stays = dated()
    stays = stays.with_columns(mrn=pl.col("id").replace({"s009": "s001"}))
    labs = labs.with_columns(pl.col("id").replace({"s009": "s001"})).rename({"id": "mrn"})
    tied = {
        "measurements": {"id": None, "patient": "mrn"},
        "subjects": {"patient": "mrn", "start": "admitted"},
    }
    cohort = build(labs, stays, **tied).cohort
    first, second = (records_of(PLAIN.cohort, stay, "creatinine") for stay in ("s001", "s009"))
    assert records_of(cohort, "s001", "creatinine") == first
    earlier = [(hour - 8 * 977 / 60, value) for hour, value in first]
    np.testing.assert_allclose(records_of(cohort, "s009", "creatinine"), earlier + second)
    at_visits = {"prediction": {"at": "every visit"}}
    visits = build(labs, stays, **tied, **at_visits).cohort
    assert visits.point_times.tolist() == build(LABS, STAYS, **at_visits).cohort.point_times.tolist()


def test_patients_named_among_the_measurements_group_the_stays():
    labs = LABS.filter(pl.col("id") != "s002").with_columns(mrn=pl.col("id").replace({"s001": "s000"}))
    patients = build(labs, STAYS, measurements={"patient": "mrn"}).cohort.patients
    assert patients[0] == patients[1] and len(set(patients)) == 119


def test_a_baseline_value_first_recorded_after_the_prediction_is_missing():
    weight = pl.when(pl.col("id") != "s001").then(60 + pl.col("hour"))
    wide = pl.concat(
        [WIDE.with_columns(weight=weight), pl.DataFrame({"id": ["s001"], "hour": [50.0], "weight": [99.0]})],
        how="diagonal",
    )
    cohort = build(wide, STAYS, measurements=AS_WIDE, subjects={"baseline": ["weight"]}).cohort
    assert cohort.baseline[0, 0] == 60 + WIDE.filter(pl.col("id") == "s000")["hour"].min()
    assert np.isnan(cohort.baseline[1, 0]) and "weight" not in cohort.variables


def test_text_results_become_indicators_and_codes_become_events():
    ids = STAYS["id"].to_list()
    more = [(one, 1.0, "rhythm", ["Sinus", "AF", "paced"][at % 3]) for at, one in enumerate(ids)]
    more += [("s000", 2.0, "rhythm", " af"), ("s000", 3.0, "rhythm", "Mr Smith's own rhythm")]
    more += [(one, 4.0, "intubated", None) for one in ids[:40]]
    more += [
        ("s000", 49.0, "creatinine", "late"),
        ("s001", 0.5, "creatinine", "haemolysed"),
        ("s001", 0.7, "creatinine", "<0.5"),
    ]
    with collecting() as said:
        cohort = build(with_rows(LABS, more), STAYS).cohort
    assert cohort.variables == (
        "creatinine",
        "Heart Rate",
        "intubated",
        "rhythm = af",
        "rhythm = paced",
        "rhythm = sinus",
    )
    assert records_of(cohort, "s000", "rhythm = af") == [(1, 0), (2, 1), (3, 0)]
    assert records_of(cohort, "s000", "rhythm = sinus") == [(1, 1), (2, 0), (3, 0)]
    assert records_of(cohort, "s000", "intubated") == [(4, 1)]
    assert (0.7, 0.5) in records_of(cohort, "s001", "creatinine")
    assert any(text.startswith("1 of") and "`creatinine`" in text for text in said.notices)
    assert "smith" not in str(said).lower()


def test_a_long_tables_patterns_name_its_variables():
    more = [(one, 1.0, "ward_code", at % 3) for at, one in enumerate(STAYS["id"])]
    labs = with_rows(LABS, more + [(one, 1.0, "bill total", 5) for one in STAYS["id"]])
    cohort = build(
        labs, STAYS, measurements={"exclude": ["bill_*", "heart_rate"], "categorical": ["ward code"]}
    ).cohort
    assert cohort.variables == ("creatinine", "ward_code = 0", "ward_code = 1", "ward_code = 2")
    assert (
        build(labs, STAYS, measurements={"columns": ["heart rate", "creat*"]}).fingerprint
        == PLAIN.fingerprint
    )
    with pytest.raises(dc.InputError, match=r"`bil total` under `exclude`.*Did you mean `bill total`"):
        build(labs, STAYS, measurements={"exclude": ["bil total"]})


@pytest.mark.parametrize("bitmap_cells", [0, 10**6])
def test_of_thousands_of_codes_the_best_covered_in_training_are_kept(monkeypatch, bitmap_cells):
    monkeypatch.setattr(coverage, "_BITMAP_CELLS", bitmap_cells)
    ids = STAYS["id"].to_list()
    more = [(ids[code % 120], 1.0, f"rare {code}", None) for code in range(3_000)]
    more += [(one, 1.0, f"common {code}", None) for code in range(5) for one in ids[: 20 + code]]
    more += [(one, 1.0, "only when held out", None) for one in ids[60:]]
    stays = STAYS.with_columns(late=pl.int_range(120) >= 60)
    validation = {"test": None, "column": "late", "held_out": [True]}
    data = build(with_rows(LABS, more), stays, model={"max_variables": 4}, validation=validation)
    assert data.cohort.variables == ("common 3", "common 4", "creatinine", "Heart Rate")
    assert list(data.left_out) == [
        "common 2",
        "common 1",
        "common 0",
        "1,501 unseen codes",
        "1,500 rare codes",
    ]


def test_pieces_on_disk_give_the_same_cohort(monkeypatch, tmp_path):
    for name, table in {"long": LABS, "wide": WIDE.join(STAYS, on="id")}.items():
        table.sample(fraction=1, shuffle=True, seed=0).write_parquet(
            tmp_path / f"{name}.parquet", row_group_size=50
        )
    at_visits = {"prediction": {"at": "every visit"}}
    expected = build(LABS, STAYS, **at_visits).fingerprint
    monkeypatch.setattr(read, "PIECE_CELLS", 600)
    monkeypatch.setattr(records, "IN_MEMORY", 200)
    monkeypatch.setattr(assembly, "_BLOCK", 16)
    data = build(tmp_path / "long.parquet", STAYS)
    assert isinstance(data.cohort.values.base, np.memmap) and data.fingerprint == PLAIN.fingerprint
    assert build(tmp_path / "wide.parquet", None, measurements=AS_WIDE, **at_visits).fingerprint == expected


def test_every_measurement_is_accounted_for():
    labs, stays = dated()
    labs = pl.concat(
        [
            labs,
            labs[:2].with_columns(id=pl.lit("stranger")),
            labs[:1].with_columns(pl.col("hour") + timedelta(days=9)),
        ]
    )
    data = build(labs, changed(stays, "s001", admitted=None), subjects={"start": "admitted"})
    steps = [step for step in data.flow if step.unit == "measurements"]
    assert [step.removed for step in steps] == [None, 2, (LABS["id"] == "s001").sum(), 1]
    assert (steps[0].remaining, steps[-1].remaining) == (labs.height, len(data.cohort.values))
    assert data.flow[1] == FlowStep("No start time", 1, 119, "subjects")


@pytest.mark.parametrize(
    ("labs", "stays", "changes", "message"),
    [
        (LABS, STAYS, {"time_unit": None}, "plain numbers.*time_unit"),
        (LABS, STAYS, {"time_unit": "visits"}, "both count visits"),
        (LABS, dated()[1], {}, "`ended`.*holds dates.*`start`"),
        (dated()[0], STAYS, {"subjects": {"start": "age"}}, "holds dates, but.*`age`.*plain numbers"),
        (LABS.with_columns(hour=1e300), STAYS, {}, "too large for a time"),
        (LABS.with_columns(hour=None), STAYS, {}, "blank in every row"),
        (LABS.with_columns(hour=50), STAYS, {}, "No variable can be modelled"),
        (
            LABS.with_columns(other="x" + pl.col("id")),
            STAYS,
            {"measurements": {"id": "other"}},
            "No id of.*`xs000`.*`s000`",
        ),
        (
            LABS.rename({"id": "mrn"}),
            STAYS,
            {"measurements": {"id": None, "patient": "mrn"}},
            "`patient` under .subjects",
        ),
        (dated()[0], STAYS, {"time_unit": None, "prediction": {"at": "every visit"}}, "`ended`.*time_unit"),
        (LABS, pl.concat([STAYS, STAYS[:1].with_columns(pl.col("age") + 1)]), {}, "`s000` is also at"),
        (LABS, STAYS, {"subjects": {"baseline": ["agee"]}}, "`baseline`.*Did you mean `age`"),
    ],
)
def test_unusable_times_and_ids_say_what_to_change(labs, stays, changes, message):
    with pytest.raises(dc.InputError, match=message):
        build(labs, stays, **changes)


def test_a_series_past_the_limit_is_refused():
    flood = pl.DataFrame(
        {
            "id": "s001",
            "hour": np.linspace(0, 48, limits.MAX_SERIES_LENGTH + 1),
            "test": "creatinine",
            "value": 1.0,
        }
    )
    with pytest.raises(dc.InputError, match=r"`s001` has 100,0.. records of `creatinine`, and the limit"):
        build(pl.concat([LABS, flood]), STAYS)


def test_one_new_patients_ambiguous_dates_are_read_as_at_fit(tmp_path):
    day_first = [
        table.with_columns(pl.selectors.datetime().dt.to_string("%d/%m/%Y %H:%M")) for table in dated()
    ]
    data = build_cohort(load_study(files(tmp_path, *day_first, subjects={"start": "admitted"})))
    files(tmp_path, *(table.filter(pl.col("id") == "s001") for table in day_first))
    new = read_for_model(data.study, data.vocabulary, labelled=False)
    assert new.point_clock(np.arange(1)).item() == MIDNIGHT + timedelta(hours=48, minutes=977)


FRAMES = {
    "id": "id",
    "time": "hour",
    "variable": "test",
    "value": "value",
    "at": "48 hours",
    "time_unit": "hours",
}


def test_cohorts_from_frames_align_with_the_one_that_was_fitted():
    keys = FRAMES | {"baseline": ["sex", "age"]}
    cohort = dc.Cohort.from_frames(LABS.to_pandas(), STAYS, outcome="status", event="died", **keys)
    assert len(cohort) == 120 and (cohort.values == PLAIN.cohort.values).all()
    stay = STAYS.filter(pl.col("sex") == "m")[:1]
    labs = log(
        [
            (stay["id"][0], 1.0, "heart_rate", 70.0),
            (stay["id"][0], 2.0, "creatinine", 1.0),
            (stay["id"][0], 3.0, "ALT", 9.0),
        ]
    )
    names = cohort.variables, cohort.baseline_names, cohort.baseline_levels
    for new in (
        align(dc.Cohort.from_frames(labs, stay, **keys), *names),
        dc.Cohort.from_frames(labs, stay, like=cohort, **keys),
    ):
        assert (new.variables, new.baseline_names, new.baseline_levels) == names
        assert (new.values.tolist(), new.offsets.tolist()) == ([1, 70], [0, 1, 2])
        assert new.baseline.tolist() == [[stay["age"][0], 1]] and not len(new.labelled)
