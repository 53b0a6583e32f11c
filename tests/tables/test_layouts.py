import shutil

import polars as pl
import pyarrow.parquet as pq
import pytest
from tables import simulated_layouts as simulated
from tables.simulated_layouts import EYE, MOTOR, VERBAL, save

from decursus.cohort.layouts import detect_format, expand, relocated
from decursus.errors import InputError
from decursus.study.schema import Layout, RiskStudy


def expanded(layout, path, outcomes=True, **sections):
    return expand(RiskStudy(task="risk", data={"format": layout, "path": str(path)}, **sections), outcomes)


@pytest.fixture
def challenge(tmp_path):
    head = "Time,Parameter,Value\n00:00,Age,54\n00:00,RecordID,{}\n00:00,Height,-1\n00:00,ICUType,4\n"
    save(tmp_path / "set-a/1.txt", head.format(1) + "00:00,Weight,70\n00:30,HR,73\n01:00,HR,-1\n02:00,,1.9")
    save(tmp_path / "set-b/2.txt", (head.format(2) + "48:00,Weight,81\n\n").replace("\n", "\r\n"))
    save(tmp_path / "Outcomes-a.txt", "RecordID,SAPS-I,Survival,In-hospital_death\n1,6,3,1\n")
    return tmp_path


def test_physionet2012(challenge):
    study = expanded("physionet2012", challenge).study
    assert study.measurements[0].path.rows() == [
        ("1", 0, "Weight", 70),
        ("1", 0.5, "HR", 73),
        ("1", 2, None, 1.9),
        ("2", 48, "Weight", 81),
    ]
    assert study.subjects.path.rows() == [
        ("1", "a", 54, None, None, 4, 70, 1),
        ("2", "b", 54, None, None, 4, None, None),
    ]
    assert study.subjects.baseline == ["Age", "Gender", "Height", "ICUType", "Weight"]
    assert (study.prediction.at, study.time_unit) == ("48 hours", "hours")
    assert detect_format(challenge) == "physionet2012"


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_reads_as_its_folder_does_even_beside_it(challenge, kind):
    before = expanded("physionet2012", challenge).study
    shutil.make_archive(challenge / "set-a", kind, challenge, "set-a")
    beside = expanded("physionet2012", challenge).study
    shutil.rmtree(challenge / "set-a")
    files = sorted(challenge.rglob("*"))
    alone = expanded("physionet2012", challenge).study
    assert before.subjects.path.equals(beside.subjects.path)
    assert before.measurements[0].path.equals(alone.measurements[0].path)
    assert sorted(challenge.rglob("*")) == files


def test_the_users_sections_win(challenge):
    outcome = {"column": "In-hospital_death", "time": "Survival"}
    sections = {"subjects": {"baseline": ["Age"]}, "prediction": {"at": "1 day"}, "outcome": outcome}
    study = expanded("physionet2012", challenge, **sections).study
    assert (study.subjects.id, study.subjects.baseline, study.prediction.at) == ("RecordID", ["Age"], "1 day")
    assert study.subjects.path["Survival"].to_list() == [72, None]


def test_only_fitting_needs_outcomes(challenge):
    (challenge / "Outcomes-a.txt").unlink()
    assert expanded("physionet2012", challenge, outcomes=False).study.subjects.path.height == 2
    with pytest.raises(InputError, match="no outcomes"):
        expanded("physionet2012", challenge)


@pytest.mark.parametrize(
    ("line", "message"),
    [("00:61,HR,1", "row 3, column `Time`"), ("00:10,HR,x", "row 3, column `Value`"), ("1,2,3,4", "cannot")],
)
def test_a_fault_names_its_file(challenge, line, message):
    save(challenge / "set-a/3.txt", f"Time,Parameter,Value\n00:00,Age,1\n{line}\n")
    with pytest.raises(InputError, match=f"set-a/3.txt.*{message}"):
        expanded("physionet2012", challenge)


@pytest.mark.parametrize("layout", ["physionet2012", "physionet2019", "mimic3-benchmark", "meds"])
def test_a_folder_of_something_else(tmp_path, layout):
    with pytest.raises(InputError, match="holds no"):
        expanded(layout, tmp_path, outcomes=False)


def test_the_public_challenges(public_data):
    subjects = expanded("physionet2012", public_data / "physionet2012").study.subjects.path
    assert (subjects.height, subjects["In-hospital_death"].sum()) == (8000, 1122)
    study = expanded("physionet2019", public_data / "physionet2019").study
    assert study.subjects.path.row(0) == ("p000001", "A", 83.14, 0, None, None, -0.03)
    assert study.measurements[0].path.width == 34 + 3
    assert study.subjects.path.height == 1000


def test_mimic3_mortality(tmp_path):
    simulated.mimic3(tmp_path, "in-hospital-mortality")
    layout = expanded("mimic3-benchmark", tmp_path)
    series, subjects = layout.study.measurements[0].path, layout.study.subjects.path
    assert series.select(EYE, MOTOR, VERBAL).head(3).rows() == [
        ("1", "4", "1"),
        ("1", "3", "1"),
        ("4", "1", "5"),
    ]
    assert subjects.columns == ["stay", "subject", "y_true", "Ethnicity", "Gender", "Age"]
    assert subjects.filter(subject="1")["Age"].to_list() == ["41", "41"]
    assert subjects.filter(subject="2")["Age"].to_list() == [None]
    assert dict(layout.split["part"].value_counts().rows()) == {"train": 8, "tuning": 2, "test": 3}
    assert layout.points is None


def test_mimic3_decompensation(tmp_path):
    folder = simulated.mimic3(tmp_path, "decompensation")
    points = expanded("mimic3-benchmark", folder).points
    assert points.height == 26
    assert points.filter(id="3_episode1_timeseries.csv").select("time", "label").rows() == [(5, 0), (7, 1)]
    assert expanded("mimic3-benchmark", folder, outcomes=False).points["label"].count() == 0
    simulated.mimic3(tmp_path, "in-hospital-mortality")
    with pytest.raises(InputError, match="two tasks"):
        expanded("mimic3-benchmark", tmp_path)


def test_meds(tmp_path):
    layout = expand(RiskStudy(task="risk", data=simulated.meds(tmp_path)))
    subjects, codes = layout.study.subjects, set(layout.study.measurements[0].path["code"])
    assert codes == {"ADMISSION", "LAB//HR", "CULTURE = positive", "CULTURE = negative"}
    first = subjects.path.filter(subject_id=1).select(subjects.baseline).row(0, named=True)
    assert first == {"age": pytest.approx(51, abs=0.01), "GENDER": "M", "HEIGHT": 161}
    assert layout.points["label"].to_list() == [1, 0, 0] * 4
    assert layout.split["part"].head(4).to_list() == ["test", "train", "train", "tuning"]


def test_the_simulated_meds_folder_follows_the_standard(tmp_path, need):
    try:
        import meds
    except ImportError:
        need(False, "the meds package")
    simulated.meds(tmp_path)
    for schema, file in [
        (meds.DataSchema, "data/train/0.parquet"),
        (meds.LabelSchema, "labels/0.parquet"),
        (meds.SubjectSplitSchema, meds.subject_splits_filepath),
    ]:
        assert schema.align(pq.read_table(tmp_path / file)).num_rows > 0


def test_new_meds_data_without_labels_is_predicted_at_its_last_event(tmp_path):
    old = Layout(**simulated.meds(tmp_path / "old"))
    simulated.meds(tmp_path / "new", subjects=2)
    study = RiskStudy(task="risk", data=relocated(old, tmp_path / "new"))
    assert expand(study, outcomes=False).points["label"].to_list() == [1, 0]
    shutil.rmtree(tmp_path / "new/labels")
    points = expand(study, outcomes=False).points
    assert points.select("id", pl.col("time").dt.second(), "label").rows() == [("0", 1, None), ("1", 1, None)]
    with pytest.raises(InputError, match="`labels`"):
        expand(study)


def test_a_layout_keeps_its_times_in_hours(challenge):
    with pytest.raises(InputError, match="in hours"):
        expanded("physionet2012", challenge, time_unit="days")


def test_an_unknown_layout_lists_those_that_there_are(challenge):
    with pytest.raises(InputError, match=r"`format`.*`physionet2012`"):
        expanded("physionet", challenge)


@pytest.mark.parametrize("root", ["cohort", "data"])
@pytest.mark.parametrize("zipped", [False, True])
def test_only_the_roots_own_meds_data_is_read(tmp_path, root, zipped):
    expected = expand(RiskStudy(task="risk", data=simulated.meds(tmp_path / "clean")))
    data = simulated.meds(tmp_path / root)
    shutil.copytree(tmp_path / root / "data", tmp_path / root / "stages/sharded/data")
    if zipped:
        data["path"] = shutil.make_archive(tmp_path / "all", "zip", tmp_path, root)
    found = expand(RiskStudy(task="risk", data=data))
    assert (
        found.study.measurements[0]
        .path.sort(pl.all())
        .equals(expected.study.measurements[0].path.sort(pl.all()))
    )
    assert found.split.equals(expected.split)


def test_meds_splits_under_other_names_are_honoured_or_refused(tmp_path):
    data, file = simulated.meds(tmp_path), tmp_path / "metadata/subject_splits.parquet"
    expected, splits = expand(RiskStudy(task="risk", data=data)).split, pl.read_parquet(file)
    splits.with_columns(pl.col("split").replace({"tuning": "val", "held_out": "Test"})).write_parquet(file)
    assert expand(RiskStudy(task="risk", data=data)).split.equals(expected)
    splits.with_columns(pl.col("split").replace({"held_out": "fold 2"})).write_parquet(file)
    with pytest.raises(InputError, match=r"`fold 2`.*\[validation\]"):
        expand(RiskStudy(task="risk", data=data))
    assert expand(RiskStudy(task="risk", data=data, validation={"test": 0.2})).split is None


def test_several_undated_meds_codes_with_one_prefix_are_flags(tmp_path):
    def subjects(codes, baseline=None):
        frame = pl.DataFrame(codes, ["subject_id", "code"], orient="row")
        frame.with_columns(time=pl.lit(None, pl.Datetime("us"))).write_parquet(tmp_path / "data/more.parquet")
        return expand(RiskStudy(task="risk", data=data), baseline=baseline).study.subjects.path

    data, flags = simulated.meds(tmp_path), ["DX//A", "DX//B"]
    fitted = subjects([(0, "DX//A"), (0, "DX//B"), (1, "DX//B")])
    assert fitted.select("GENDER", *flags).head(2).rows() == [("F", "yes", "yes"), ("M", None, "yes")]
    assert subjects([(1, "DX//B")], flags).select(flags).row(1) == (None, "yes")
