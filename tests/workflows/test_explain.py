import polars as pl
import pytest
from small_studies import made_usual

import decursus as dc
from decursus.cli import main
from decursus.simulate.admissions import planted_stays
from decursus.simulate.measurements import hospital

HOSPITAL = hospital(500)
DATA = {"measurements": HOSPITAL.measurements, "subjects": HOSPITAL.stays}
QUICK = {"model": {"name": "logistic"}, "validation": {"test": 0.3}}
ID = "S0000007-1"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return dc.fit(HOSPITAL.study(**QUICK), tmp_path_factory.mktemp("explain") / "run")


def status(command):
    with pytest.raises(SystemExit) as stopped:
        main(command)
    return stopped.value.code


def risk_of(run, measurements):
    return run.predict(measurements, HOSPITAL.stays).filter(id=ID)["risk"][-1]


def test_effects_are_what_predict_gives_with_a_usual_variable_or_record(run):
    found, chart = run.explain(ID, **DATA), HOSPITAL.measurements.sort("charted", maintain_order=True)
    assert found.risk == pytest.approx(risk_of(run, chart), abs=1e-6)

    def effect_of(rows, usual):
        value = (
            pl.when(rows)
            .then(made_usual("result", usual, ["stay", "test"]).cast(chart["result"].dtype))
            .otherwise("result")
        )
        return pytest.approx(found.risk - risk_of(run, chart.with_columns(result=value)), abs=1e-6)

    for variable in found.variables.filter(pl.col("records") > 0).head(3).to_dicts():
        same = (pl.col("stay") == ID) & (pl.col("test") == variable["name"])
        assert variable["effect"] == effect_of(same, variable["usual"])
        records = found.records.filter(name=variable["name"])
        repeats = records.filter(pl.col("value").rle_id() == pl.col("value").rle_id().max())
        since = pl.col("charted") >= repeats["time"][0]
        assert repeats["effect"][-1] == effect_of(same & since, variable["usual"])
    assert found.records["hours"].max() <= 48


def test_every_visit_is_explained_at_the_last_one_reached():
    run = dc.fit(HOSPITAL.study(**QUICK, prediction={"at": "every visit"}))
    predicted = run.predict(**DATA).filter(id=ID)
    found = run.explain(ID, now=predicted["time"][5], **DATA)
    assert found.risks["time"].equals(predicted["time"][:6])
    assert found.risks["risk"].to_list() == pytest.approx(predicted["risk"][:6].to_list(), abs=1e-6)
    assert found.records["time"].max() == predicted["time"][5]
    first = run.results["first_visits"]
    assert first["predictions"] == first["subjects"] == run.results["tested"]["subjects"]


def test_a_patient_with_no_measurements_has_a_page(run):
    found = run.explain(
        ID, measurements=HOSPITAL.measurements.filter(pl.col("stay") != ID), subjects=HOSPITAL.stays
    )
    assert found.records.is_empty() and "Not known for this patient: albumin" in found.html


def test_a_stays_effects_add_up_to_its_prediction():
    table = planted_stays(1000, true=3, null=1, effect=0.4)
    run = dc.fit(
        {"task": "stay", "admissions": {"path": table, "exclude": ["left"]}, "outcome": {"length": "days"}}
    )
    found, predicted = run.explain(12, admissions=table), run.predict(admissions=table).row(11, named=True)
    for name in ("expected_days", "median_days", "low_days", "high_days"):
        assert found.days[name] == pytest.approx(predicted[name])
    assert found.effects["days"].sum() == pytest.approx(
        predicted["expected_days"] - found.days["typical_days"]
    )
    assert found.curve["still_in"].is_sorted(descending=True)


@pytest.mark.parametrize(
    ("id", "name", "options", "message"),
    [
        ("nobody", "page.html", {}, "no id `nobody`"),
        (ID, "page.csv", {}, "ends in .html"),
        (ID, "page.html", {"now": "2000-01-01"}, "comes after"),
    ],
)
def test_faults_are_named_and_leave_no_file(run, tmp_path, id, name, options, message):
    with pytest.raises(dc.InputError, match=message):
        run.explain(id, tmp_path / name, **DATA, **options)
    assert list(tmp_path.iterdir()) == []


def test_the_command(run, tmp_path):
    study, page = HOSPITAL.export(tmp_path), tmp_path / "page.html"
    command = ["explain", str(run.folder), "--id", ID, "--study", str(study), "--out", str(page)]
    assert status(command) == 0
    text = page.read_text(encoding="utf-8")
    assert ID in text and "S0000008" not in text
    assert status(command) == 2 and status([*command, "--force"]) == 0
