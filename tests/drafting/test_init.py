import re
import tomllib

import pytest
from tables import simulated_layouts

import decursus as dc
from decursus.simulate.measurements import hospital

pytestmark = pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")


def settled(path, **lines):
    """The study after each of these keys' lines, on or off, has been rewritten."""
    text = path.read_text(encoding="utf-8")
    for key, value in lines.items():
        text, count = re.subn(rf"^(# )?{key} = .*$", f"{key} = {value}", text, flags=re.M)
        assert count == 1
    path.write_text(text, encoding="utf-8")
    dc.check(path)
    return tomllib.loads(text)


@pytest.mark.parametrize(
    ("file", "task", "lines", "expected"),
    [
        (
            "pbcseq.csv",
            "risk",
            {"event": [2], "within": '"365 days"', "censored": [0, 1]},
            {"id": "id", "time": "day", "baseline": ["trt", "age", "sex"], "column": "status"},
        ),
        (
            "tongji-covid.xlsx",
            "risk",
            {},
            {"id": "PATIENT_ID", "time": "RE_DATE", "start": "Admission time", "baseline": ["age", "gender"]},
        ),
        (
            "ribeirao-preto-psychiatry.csv.gz",
            "stay",
            {"status": '"COBRANCA"', "died": [41, 42, 43], "censored": [21, 23, 26, 27, 28, 31, 51]},
            {"id": "N_AIH", "admitted": "DT_INTER", "discharged": "DT_SAIDA"},
        ),
        (
            "diabetes130.csv.gz",
            "stay",
            {"died": [11, 19, 20, 21]},
            {"id": "encounter_id", "patient": "patient_nbr", "length": "time_in_hospital"},
        ),
        ("support2.csv", "stay", {}, {"length": "slos", "status": "hospdead", "died": ["1"]}),
    ],
)
def test_the_draft_of_a_public_table_needs_at_most_three_lines(
    public_data, tmp_path, file, task, lines, expected
):
    study = settled(dc.init([public_data / file], task, tmp_path / "study.toml"), **lines)
    sections = [section for section in study.values() if isinstance(section, dict)]
    assert expected.items() <= {key: value for part in sections[::-1] for key, value in part.items()}.items()
    if file == "support2.csv":
        assert {"dnrday", "charges", "d.time"} <= set(study["admissions"]["exclude"])


def test_measurements_and_subjects_in_either_order(tmp_path):
    hospital(patients=150).export(tmp_path)
    files = sorted(tmp_path.glob("*.csv"))
    path = dc.init(files, "risk", tmp_path / "draft.toml")
    assert path.read_text() == dc.init(files[::-1], "risk", tmp_path / "other.toml").read_text()
    with pytest.raises(dc.InputError, match="`at`"):
        dc.check(path)
    study = settled(path, at='"48 hours"')
    assert study["measurements"] == {
        "path": "measurements.csv", "id": "stay", "time": "charted", "variable": "test", "value": "result",
    }  # fmt: skip
    assert (study["subjects"]["patient"], study["subjects"]["start"]) == ("mrn", "admitted")
    assert study["outcome"] == {"column": "status", "event": ["died"], "time": "last_seen"}


def test_the_exports_date_is_proposed_from_the_file_and_not_from_the_clock(tmp_path):
    rows = [f"{at},2020-03-{1 + at % 9:02},2020-03-{10 + at % 7}" for at in range(60)]
    (tmp_path / "a.csv").write_text("\n".join(["stay,admitted,discharged", *rows, "60,2020-03-20,"]))
    assert (
        "# as_of = 2020-03-20  # TO DO"
        in dc.init(tmp_path / "a.csv", "stay", tmp_path / "a.toml").read_text()
    )


def stays(path, header, ending):
    lines = [f"{at};{1 + at % 9};{ending(at)};{30 + at * 7 % 50};{(1 + at % 9) * 40}" for at in range(90)]
    path.write_text("\n".join([header, *lines]), encoding="utf-8")
    return path


def test_an_outcome_is_never_guessed_silently(tmp_path):
    file = stays(tmp_path / "a.csv", "stay;days;disposition;age;z", lambda at: at % 4)
    path = dc.init(file, "stay", tmp_path / "study.toml")
    outcome = path.read_text().partition("[outcome]")[2].splitlines()
    assert all("CONFIRM" in line or "TO DO" in line for line in outcome if line and line[0] != "#")
    with pytest.raises(dc.InputError, match=r"`died`.*`0`, `1`, `2`, `3`"):
        dc.check(path)
    assert settled(path, died=[3])["admissions"]["exclude"] == ["z"]


def test_names_and_values_cannot_write_into_the_study(tmp_path):
    header = 'stay;days;how_left;age;"cost""]\n[selection]\nforce = ""x"'
    file = stays(tmp_path / "a.csv", header, lambda at: ["not dead", '"died\nkeep = 1"'][at % 7 == 0])
    study = settled(dc.init(file, "stay", tmp_path / "study.toml"))
    assert list(study) == ["task", "admissions", "outcome"]
    assert study["outcome"]["died"] == ["died\nkeep = 1"]


@pytest.mark.parametrize("task", ["risk", "stay"])
@pytest.mark.parametrize(
    "content", ["a\n1\n", "a,b\nx,\ny,\n", "id,in,out\n1,03/04/2021,05/04/2021\n1,,\n", "a,a\n1,2\n"]
)
def test_a_table_that_tells_nothing_leaves_questions(tmp_path, task, content):
    (tmp_path / "a.csv").write_text(content)
    path = dc.init(tmp_path / "a.csv", task, tmp_path / "study.toml")
    assert "TO DO:" in path.read_text()
    with pytest.raises(dc.InputError):
        dc.check(path)


def test_a_standard_layout_is_recognised(tmp_path):
    folder = simulated_layouts.mimic3(tmp_path, "in-hospital-mortality", subjects=90)
    study = settled(dc.init(folder, "risk", tmp_path / "study.toml"))
    assert study["data"] == {"format": "mimic3-benchmark", "path": "in-hospital-mortality"}


def test_nothing_is_overwritten(tmp_path):
    file = stays(tmp_path / "a.csv", "stay;days;died;age;z", lambda at: at % 2)
    (tmp_path / "study.toml").write_text("mine")
    with pytest.raises(dc.InputError, match="--force"):
        dc.init(file, "stay", tmp_path / "study.toml")
    with pytest.raises(dc.InputError, match="one of the files"):
        dc.init(file, "stay", file, force=True)
    assert (tmp_path / "study.toml").read_text() == "mine"


def test_a_long_tables_results_stay_whole_where_many_are_pairs(tmp_path):
    results = [("bp", "{}/70"), ("pulse", "{}")]
    lines = [
        f"{stay},{hour},{test},{result.format(90 + stay + hour)}"
        for stay in range(40)
        for hour in range(3)
        for test, result in results
    ]
    (tmp_path / "labs.csv").write_text("\n".join(["stay,hour,test,result", *lines]))
    dc.init(tmp_path / "labs.csv", task="risk", out=tmp_path / "study.toml")
    measurements = tomllib.loads((tmp_path / "study.toml").read_text())["measurements"]
    assert (measurements["variable"], measurements["value"]) == ("test", "result")
