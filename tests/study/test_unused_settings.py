import pytest
from small_studies import files, study, ward

import decursus as dc
from decursus.cli import main
from decursus.notices import collecting
from decursus.simulate.admissions import planted_stays

LABS, STAYS = ward()
OF_NETWORKS = {
    "hidden": 8,
    "heads": 3,
    "epochs": 1,
    "batch_size": 4,
    "learning_rate": 0.5,
    "decorrelation": 9,
    "device": "cuda",
}
pytestmark = pytest.mark.filterwarnings("ignore::decursus.DataWarning")


def unused(notices):
    return sorted(text.split("`")[1] for text in notices if "has no effect" in text)


def test_each_gets_a_notice_and_the_saved_study_gives_none(tmp_path):
    path = files(
        tmp_path,
        LABS,
        STAYS,
        measurements={"sheet": "March", "separator": ","},
        model=OF_NETWORKS,
        validation={"subgroups": ["sex"]},
    )
    run = dc.fit(path, tmp_path / "run", jobs=1)
    assert unused(run.results["notices"]) == sorted([*OF_NETWORKS, "sheet", "subgroups"])
    assert unused(dc.check(run.folder / "study.toml").notices) == []


@pytest.mark.parametrize(
    ("changes", "keys"),
    [
        ({"model": {"name": "gru", "hidden": 8, "heads": 3, "decorrelation": 2}}, ["decorrelation", "heads"]),
        ({"model": {"name": "gru", "hidden": 8, "heads": 4, "decorrelation": 1}}, []),  # as a run saves it
        ({"model": {"name": "concare-de", "heads": 2, "decorrelation": 2}}, ["decorrelation"]),
        ({"model": {"name": "concare", "heads": 2, "decorrelation": 2}}, []),
        ({"subjects": {"encoding": "cp1252", "separator": ";", "missing": ["?"]}}, ["encoding", "separator"]),
    ],
)
def test_what_counts_depends_on_the_model_and_the_source(changes, keys):
    assert unused(dc.check(study(LABS, STAYS, **changes)).notices) == keys


def test_subjects_without_a_table_have_nothing_to_query():
    keys = study(LABS.join(STAYS, on="id"), None, subjects={"query": "select * from data where age > 65"})
    assert unused(dc.check(keys).notices) == ["query"]


def test_a_comparison_uses_a_setting_if_any_of_its_models_does():
    keys = study(
        LABS,
        STAYS,
        model={"hidden": 4, "heads": 2, "epochs": 1, "members": 1, "learning_rate": 0.01},
        validation={"test": 0.3},
    )
    assert unused(dc.compare(keys, models="logistic,gru", jobs=1).results["notices"]) == ["heads"]


def test_a_stay_study_and_the_study_that_validates_it(tmp_path, capsys):
    planted_stays(200, true=1, null=1, effect=0.6).write_parquet(tmp_path / "stays.parquet")
    admissions = {"path": tmp_path / "stays.parquet", "exclude": ["left"], "encoding": "utf-8"}
    keys = {"task": "stay", "admissions": admissions, "outcome": {"length": "days"}}
    run = dc.fit(
        keys | {"selection": {"recipe": "paper"}, "validation": {"test": 0.3}}, tmp_path / "run", jobs=1
    )
    assert unused(run.results["notices"]) == ["encoding"]
    second = keys | {"selection": {"max_columns": 1}, "validation": {"folds": 3}}
    assert unused(dc.validate(run, second).results["notices"]) == ["encoding", "folds", "max_columns"]
    assert unused(dc.validate(run, run.folder / "study.toml").results["notices"]) == []
    with pytest.raises(SystemExit, match="0"):
        main(["--cluster", "unused", "check", str(run.folder / "study.toml")])
    assert "--cluster has no effect" in capsys.readouterr().err


@pytest.fixture(scope="module")
def run():
    return dc.fit(study(LABS, STAYS, outcome={"within": "20 days", "no_event": ["home"]}), jobs=1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"prediction": {"at": "12 hours"}}, '`at` = "12 hours".*"48 hours"'),
        ({"prediction": {"at": "every visit"}}, "`at`"),
        ({"outcome": {"within": "7 days"}}, '`within` = "7 days".*"20 days"'),
        ({"outcome": {"within": ["20 days", "30 days"]}}, "`within`"),
    ],
)
def test_validate_stops_at_another_time_or_horizon(run, changes, message):
    with pytest.raises(dc.InputError, match=message):
        dc.validate(run, study(*ward(seed=1), **changes))


def test_the_same_time_and_horizon_may_be_written_otherwise_or_left_out(run):
    other = ward(seed=1)
    same = study(*other, prediction={"at": "2 Days"}, outcome={"within": ["480 hours"], "no_event": ["home"]})
    silent = study(*other, prediction=None, outcome={"no_event": ["home"]})
    assert dc.validate(run, same).metrics == dc.validate(run, silent).metrics


def test_predict_says_that_it_keeps_the_runs_time(run):
    with collecting() as said:
        run.predict(study=study(LABS, STAYS, prediction={"at": "1 hour"}))
    assert unused(said.notices) == ["at"]
