import random
import tomllib
from contextlib import suppress
from datetime import date, datetime

import pytest
import tomli_w
from small_studies import files, study, ward

import decursus as dc
from decursus import limits
from decursus.store.study_text import shareable, study_text
from decursus.study.load import load_study

KEYS = study("labs.csv", "stays.csv")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"task": "rsik"}, "Did you mean `risk`"),
        ({"task": None}, 'must open with `task = "risk"`'),
        ({"outcom": {"column": "x"}}, "unknown key `outcom`. Did you mean `outcome`"),
        (
            {"outcome": {"colum": "x", "column": None}},
            r"unknown key `colum` under \[outcome\]. Did you mean `column`",
        ),
        ({"measurements": {"tiem": "x"}}, r"`tiem` under \[measurements\]. Did you mean `time`"),
        ({"model": {"seed": 1}}, r"belongs under \[validation\]"),
        ({"model": {"time_unit": "days"}}, "belongs at the top"),
        ({"prediction": None}, r"add a \[prediction\] section"),
        ({"prediction": {"at": None}}, r"add `at` under \[prediction\]"),
        ({"prediction": {"at": 48}}, "`at`.*must be text"),
        ({"prediction": {"at": "soon"}}, '`at`.*such as "48 hours"'),
        ({"prediction": "48 hours"}, "`prediction` must be a section"),
        ({"validation": {"test": 15}}, "`test`.*less than 1"),
        ({"validation": {"folds": 5}}, "only one of `test` and `folds`"),
        ({"validation": {"test": None, "after": "new year"}}, "`after`.*must be a date"),
        ({"outcome": {"within": "3 days", "time": None}}, "`within` needs `time`"),
    ],
)
def test_a_wrong_key_says_what_to_change(changes, message):
    with pytest.raises(dc.InputError, match=message):
        load_study(study("labs.csv", "stays.csv", **changes))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read the study"),
        (b'task = "risk"\npath = "C:\\users"', "line 2.*single quotes"),
        ("task = 'é'".encode("cp1252"), "UTF-8"),
        (b"a = " + b"[" * 5_000, "not valid TOML"),
        (b"#" * (limits.MAX_STUDY_BYTES + 1), "too large"),
    ],
    ids=["absent", "backslash", "encoding", "nested", "large"],
)
def test_an_unreadable_file(tmp_path, content, message):
    if content is not None:
        (tmp_path / "study.toml").write_bytes(content)
    with pytest.raises(dc.InputError, match=message):
        load_study(tmp_path / "study.toml")


def test_paths_and_globs_are_relative_to_the_file_wherever_it_is(tmp_path):
    folder = tmp_path / "données [2024]"
    folder.mkdir()
    path = files(folder, *ward(), subjects={"path": "sta*.csv"})
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes())
    assert load_study(path).measurements[0].path == str(folder / "labs.csv")
    assert "stays.csv" in str(dc.check(path))


@pytest.mark.parametrize("after", [date(2023, 1, 1), datetime(2023, 1, 1, 8), 2020])
def test_a_written_study_reads_back(after):
    loaded = load_study(study("a\\b.csv", 'c"d.csv', validation={"test": None, "after": after}))
    assert load_study(tomllib.loads(study_text(loaded))) == loaded


def test_defaults_are_not_written_over_a_layouts_own():
    keys = {"task": "risk", "data": {"format": "physionet2012", "path": "x"}, "subjects": {"keep": ["Age"]}}
    assert tomllib.loads(study_text(load_study(keys)))["subjects"] == {"keep": ["Age"]}


def test_secrets_stay_out_of_the_run_and_paths_out_of_the_report():
    table = {
        "url": "postgresql://ann:hunter2@127.0.0.1/ward",
        "query": "select * from labs where id <> 77123",
    }
    loaded = load_study(study(None, "private/stays.csv", measurements=table))
    assert "hunter2" not in study_text(loaded) + repr(loaded)
    assert not any(word in str(shareable(loaded)) for word in ("hunter2", "77123", "private"))


NAMES = ["id", "hour", "status", "ended", "age", "sex", "test", "value", "home", "*", "", "["]
ODD_VALUES = [
    *NAMES, *([name] for name in NAMES), " ", "\0", "every visit", "0 hours", "999999999 years", "labs.csv",
    "stays.csv", ".", 0, -1, 2, 0.5, 10**30, float("nan"), float("inf"), True, date(2020, 1, 1), [], [[]],
    ["status", "status"], [1, "home"], {}, {"a": 1}, [{}],
]  # fmt: skip


def mangled(chance, schema):
    keys = study("labs.csv", "stays.csv", validation={"test": None})
    for name in chance.sample(list(keys), chance.choice([1, 1, 2, 3])):
        if not isinstance(keys[name], dict) or chance.random() < 0.05:
            keys[name] = chance.choice(ODD_VALUES)
            continue
        key = chance.choice([key for key in schema[name] if key != "url"])
        if keys[name].pop(key, None) is None or chance.random() < 0.6:
            keys[name][key] = chance.choice(NAMES if chance.random() < 0.5 else ODD_VALUES)
    return keys


@pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
def test_a_mangled_study_is_checked_or_refused_and_never_crashes(tmp_path):
    path, chance, accepted = files(tmp_path, *ward(40)), random.Random(0), 0
    schema = load_study(path).model_dump()
    (schema["measurements"],) = schema["measurements"]
    for _ in range(400):
        path.write_text(tomli_w.dumps(mangled(chance, schema)))
        with suppress(dc.InputError):
            accepted += bool(str(dc.check(path)))
    assert 10 < accepted < 400
