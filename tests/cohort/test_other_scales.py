import numpy as np
import polars as pl
import pytest
from raw_ward import fitted, of, rescaled, risks, study, ward

import decursus as dc
from decursus.cli import main

LABS, STAYS = ward()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return fitted(LABS, STAYS, out=tmp_path_factory.mktemp("scales") / "run")


@pytest.mark.parametrize("count", [1, 8, 200])
@pytest.mark.parametrize(("test", "factor"), [("creatinine", 88.4), ("marker", 0.01), ("temperature", 2.66)])
def test_a_variable_in_other_units_stops(run, test, factor, count):
    with pytest.raises(dc.InputError, match=f'`{test}` has a median.*see id `.*--accept-shift "{test}"'):
        run.predict(*of(rescaled(LABS, test, factor), STAYS[:count]))


def test_so_does_a_third_of_it_and_a_baseline_column(run):
    with pytest.raises(dc.InputError, match="`creatinine`"):
        run.predict(rescaled(LABS, "creatinine", 88.4, pl.col("stay") < "S067"), STAYS)
    with pytest.raises(dc.InputError, match="`age`"):
        run.predict(LABS, STAYS.with_columns(pl.col("age") * 12))


@pytest.mark.filterwarnings("ignore::decursus.DataWarning")
def test_sicker_patients_and_real_extremes_go_through(run):
    assert (risks(run, *of(LABS, STAYS.filter(status="died"))) > 0).all()
    assert (risks(run, rescaled(LABS, "creatinine", 1.6), STAYS) > 0).all()
    assert risks(run, *of(rescaled(LABS, "creatinine", 9), STAYS[:1]), now="2030-01-01") > 0
    assert (risks(run, rescaled(LABS, "creatinine", 30, pl.col("stay") < "S004"), STAYS) > 0).all()


@pytest.mark.filterwarnings("ignore::decursus.DataWarning")
@pytest.mark.parametrize("sickness", [2.5, -2.5])
def test_a_ward_whose_every_input_has_moved_goes_on_unless_one_has_another_unit(sickness):
    def unit(shift, count):
        random = np.random.default_rng(count)
        ill = random.normal(shift, 1, count)
        noise = random.normal(size=(4, count))
        table = {
            "marker": np.exp(0.3 + 0.4 * ill + 0.2 * noise[0]),
            "base excess": -2 * ill + 2 * noise[1],
            "pulse": 85 + 8 * ill + 8 * noise[2],
            "died": (ill + noise[3] > 1).astype(int),
        }
        return pl.DataFrame(table)

    subjects = {"path": unit(0, 700), "exclude": []}
    keys = {"subjects": subjects, "outcome": {"column": "died"}, "model": {"name": "logistic"}}
    run, other = dc.fit({"task": "risk", "validation": {"test": 0}} | keys, jobs=1), unit(sickness, 60)
    assert run.predict(subjects=other)["risk"].mean() == pytest.approx(other["died"].mean(), abs=0.12)
    with pytest.raises(dc.InputError, match="`marker`"):
        run.predict(subjects=other.with_columns(pl.col("marker") * 9 ** np.sign(sickness)))


def test_a_real_shift_is_accepted_by_name(run, tmp_path):
    labs = rescaled(LABS, "creatinine", 88.4)
    accepted = risks(run, labs, STAYS, accept_shift=["Creatinine"])
    steadier = fitted(LABS, STAYS, model={"members": 4})  # one member learns little of extreme values
    assert (
        risks(steadier, labs, STAYS, accept_shift=["Creatinine"]).mean() > risks(steadier, LABS, STAYS).mean()
    )
    with pytest.raises(dc.InputError, match="`creatinine`"):
        run.predict(labs, STAYS, accept_shift=["pulse"])
    report = dc.validate(run, study(labs, STAYS), accept_shift="creatinine", jobs=1)
    assert any("accepted as real" in text for text in report.results["notices"])

    labs.write_csv(tmp_path / "labs.csv")
    STAYS.write_csv(tmp_path / "stays.csv")
    command = ["predict", run.folder, "--out", tmp_path / "risks.csv"]
    command += ["--measurements", tmp_path / "labs.csv", "--subjects", tmp_path / "stays.csv"]
    for option, status in (([], 2), (["--accept-shift", "creatinine"], 0)):
        with pytest.raises(SystemExit) as ended:
            main([*map(str, command), *option])
        assert ended.value.code == status
    np.testing.assert_allclose(pl.read_csv(tmp_path / "risks.csv")["risk"], accepted, rtol=1e-5)


def test_results_or_levels_in_another_coding_stop(run):
    is_pulse = pl.col("test") == "pulse"
    worded = LABS.with_columns(pl.when(is_pulse).then(pl.lit("normal")).otherwise("result").alias("result"))
    with pytest.raises(dc.InputError, match=r"results for `pulse` are not numbers.*--accept-shift"):
        run.predict(worded, STAYS)

    def with_sex(*levels):
        return STAYS.with_columns(sex=pl.Series(levels * 100))

    by_sex = fitted(LABS, with_sex("female", "male"), subjects={"baseline": ["sex"]})
    with pytest.raises(dc.InputError, match=r"`sex`.*`1`, `2`, where training had `female`, `male`"):
        by_sex.predict(LABS, with_sex("1", "2"))
    assert (risks(by_sex, LABS, with_sex("female", "other")) > 0).all()
    assert (risks(by_sex, LABS, with_sex("1", "2"), accept_shift="sex") > 0).all()


def test_any_category_in_another_coding_stops_but_other_wards_do_not():
    def with_levels(source, ward):
        return STAYS.with_columns(source=pl.Series(source * 50), ward=pl.Series(ward * 50))

    sources, wards = ["home", "clinic", "transfer", "care home"], ["a", "b", "c", "d"]
    run = fitted(LABS, with_levels(sources, wards), subjects={"baseline": ["source", "ward"]})
    with pytest.raises(dc.InputError, match=r"`source` holds `c`, `h`, `n`, `t`.*see id `\w+`"):
        run.predict(LABS, with_levels(["H", "C", "T", "N"], wards))
    assert (risks(run, LABS, with_levels(sources, ["e", "f", "g", "h"])) > 0).all()
