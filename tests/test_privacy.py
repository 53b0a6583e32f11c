"""Nothing that a single patient has may reach what is shared: model/, a report or results.json."""

import hashlib
import re
import zlib
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from safetensors.numpy import load_file
from small_studies import study, ward

import decursus as dc

pytestmark = pytest.mark.filterwarnings("ignore::decursus.DataWarning")

# Each belongs to one patient. Every text holds `zq`, which nothing else does.
TEXTS = ["zqnote", "zqtest", "zqresult", "zqsite", "zqstray", "zqunit", "zqid"]
NUMBERS = {
    "code": 8675309,
    "oldest": 117.3713,
    "highest": 917.4321,
    "lowest": 0.0137913,
    "only value": 4321.987,
    "longest": 777.6543,
    "longest running": 613.2187,
}
BORN, FIRST_ADMITTED = date(1893, 7, 19), datetime(2011, 7, 19, 3, 47)


def planted(table, **cells):
    """Each value goes into a row of its own."""
    for row, (column, value) in enumerate(cells.items(), start=3):
        table = table.with_columns(
            pl.when(pl.int_range(pl.len()) == 4 * row).then(pl.lit(value)).otherwise(column).alias(column)
        )
    return table


def people(count, seed):
    random = np.random.default_rng(seed)
    table = pl.DataFrame(
        {
            "id": [f"zqid{seed}x{number:03}" for number in range(count)],
            "age": random.uniform(30, 90, count).round(1),
            "note": random.choice(["none", "frail", "lives alone"], count),
            "site": random.choice(["north", "south"], count),
            "ward_code": random.choice([101, 202, 303], count),
            "albumin": random.normal(35, 5, count).round(1).astype(str),
            "born": [date(1950, 1, 1) + timedelta(int(day)) for day in random.integers(9000, size=count)],
            "admitted": [datetime(2021, 1, 1) + timedelta(day) for day in random.uniform(0, 700, count)],
        }
    )
    return planted(
        table,
        age=NUMBERS["oldest"],
        note="zqnote",
        site="zqsite",
        ward_code=NUMBERS["code"],
        albumin="zqstray",
        born=BORN,
        admitted=FIRST_ADMITTED,
    )


def risk_study(seed, model):
    labs, stays = ward(200, seed)
    judging = {"centre": np.resize(["east", "west", "west"], 200), "points": np.linspace(1, 9, 200).round(2)}
    stays = planted(stays.with_columns(**judging), centre="zqsite", points=NUMBERS["highest"])
    subjects = people(200, seed).with_columns(stays["status", "ended", *judging])
    subjects = planted(subjects, ended=24 * NUMBERS["longest"])
    labs = labs.with_columns(pl.col("id").replace(stays["id"], subjects["id"]), pl.col("value").cast(str))
    ids = subjects["id"]
    rows = [(one, 2.0, "urine", ("clear", "cloudy")[place % 2]) for place, one in enumerate(ids)]
    rows += [
        (ids[1], 47.5, "Heart Rate", str(NUMBERS["highest"])),
        (ids[2], 47.5, "creatinine", str(NUMBERS["lowest"])),
        (ids[3], 1.5, "zqtest", str(NUMBERS["only value"])),
        (ids[4], 1.5, "urine", "zqresult"),
        (ids[5], 1.5, "creatinine", "zqstray"),
        (ids[6], 1.5, "zqtest two", "3 zqunit"),
        (ids[7], 1.5, str(NUMBERS["code"]), None),
    ]
    return study(
        pl.concat([labs, pl.DataFrame(rows, labs.schema, orient="row")]),
        subjects,
        subjects={"start": "admitted", "baseline": ["age", "note", "site", "ward_code", "albumin", "born"]},
        outcome={"within": "20 days", "no_event": ["home"]},
        validation={"test": None, "folds": 2, "subgroups": ["site", "note", "age", "ward_code", "born"]}
        | {"profile": "centre", "scores": ["points"]},
        model=model,
    )


def stay_study(seed, count):
    table, random = people(count, seed), np.random.default_rng(seed)
    days = random.exponential(np.exp(table["age"].to_numpy() / 30)).round(3)
    status = random.choice(["home", "died", "still in"], count, p=[0.8, 0.1, 0.1])
    days[:2], status[:2] = (NUMBERS["longest"], NUMBERS["longest running"]), ("home", "still in")
    table = table.with_columns(days=days, status=status)
    return {
        "task": "stay",
        "admissions": {"path": table, "id": "id", "exclude": []},
        "outcome": {
            "length": "days",
            "admitted": "admitted",
            "status": "status",
            "died": ["died"],
            "censored": ["still in"],
        },
        "selection": {"force": ["age", "note", "site", "ward_code", "albumin", "born"]},
        "validation": {"test": 0.1, "subgroups": ["site", "note", "age", "ward_code"]},
    }


def course_study(seed, count):
    keys = stay_study(seed, count)
    del keys["selection"]
    ids = keys["admissions"]["path"]["id"]
    labs = pl.DataFrame(
        {"id": ids, "day": 0.5, "pulse": np.random.default_rng(seed).integers(60, 120, count)}
    )
    keys["admissions"]["keep"] = ["age", "note", "site", "ward_code", "albumin", "born"]
    measurements = {"path": labs, "id": "id", "time": "day"}
    added = {"prediction": {"at": ["1 day", "3 days"]}, "model": {"name": "blend", "members": 1}}
    return keys | added | {"time_unit": "days", "measurements": measurements}


def traces(path):
    """The planted values that a file holds: as text, as a digest, or as a number in text or in an array."""
    if path.suffix == ".safetensors":
        arrays = list(load_file(path).values())
        text = " ".join(array.tobytes().decode("latin-1") for array in arrays if array.dtype == np.uint8)
        numbers = np.concatenate([array.ravel().astype(float) for array in arrays])
    else:
        text = re.sub(r"<script>.*</script>", "", path.read_text(encoding="utf-8"), flags=re.S)
        numbers = np.array(re.findall(r"\d+\.?\d*(?:e-?\d{1,2}\b)?", text), float)
    words = [*TEXTS, str(NUMBERS["code"])]
    signs = [*TEXTS, "1893", "2011-07", *(str(zlib.crc32(word.encode())) for word in words)]
    signs += [
        hashlib.new(kind, word.encode()).hexdigest()[:12] for word in words for kind in ("sha256", "md5")
    ]
    found = [
        sign
        for sign in signs
        if re.search(rf"(?<![\d.]){sign}(?!\d*\.\d)" if sign[0].isdigit() else sign, text.lower())
    ]
    epoch = datetime(1970, 1, 1)
    days = {"born": (BORN - epoch.date()).days, "admitted": (FIRST_ADMITTED - epoch) / timedelta(1)}
    values = NUMBERS | {f"{name} in days": day for name, day in days.items()}
    values["longest in hours"] = 24 * NUMBERS["longest"]
    return found + [
        name
        for name, value in values.items()
        if np.isclose(abs(numbers), abs(value), rtol=1e-6, atol=0).any()
    ]


NETWORK = {"name": "concare", "hidden": 4, "heads": 1, "members": 1, "epochs": 1}


@pytest.mark.parametrize(
    ("study_of", "detail", "models"),
    [
        (risk_study, NETWORK, "logistic,trees"),
        (stay_study, 200, "cox,trees"),
        (stay_study, 400, "forward"),
        (course_study, 200, "logistic"),
    ],
    ids=["risk", "few stays", "stays on a grid", "days left"],
)
def test_nothing_of_one_patient_is_in_a_shared_file(study_of, detail, models, tmp_path):
    run = dc.fit(study_of(0, detail), tmp_path / "fit", jobs=1)
    dc.validate(run, study_of(1, detail), tmp_path / "validate", recalibrate=tmp_path / "copy", jobs=1)
    dc.compare(study_of(0, detail), tmp_path / "compare", models=models, jobs=1)
    shared = [path for path in tmp_path.rglob("*.*") if path.stem != "predictions"]
    assert len(shared) >= 20
    assert {str(path.relative_to(tmp_path)): found for path in shared if (found := traces(path))} == {}
    assert "zqid" in traces(tmp_path / "fit" / "predictions.csv")


def rare_condition(events):
    """Fourteen patients have it, and one of them is among `events`."""
    has_it = np.zeros(len(events), bool)
    has_it[[*np.flatnonzero(events)[:1], *np.flatnonzero(~events)[:13]]] = True
    return pl.Series(
        "condition", np.where(has_it, "rare", np.array(["none", "mild"])[np.arange(len(events)) % 3 // 2])
    )


def left_by_subtraction(results):
    """For each group, and for those in none: how many the shown cells of `condition` leave uncounted."""
    table = results["characteristics"]
    levels = next(column for column in table["columns"] if column["name"] == "condition")["levels"]
    sizes = np.array([group["rows"] for group in table["groups"]])
    shown = np.array(
        [[cell["count"] for cell in level["cells"]] for level in levels if all(level["cells"])], int
    ).reshape(-1, len(sizes))
    counts = np.vstack([shown, sizes - shown.sum(axis=0)])
    return {*counts.ravel(), *(counts[:, 0] - counts[:, 1:].sum(axis=1))}


@pytest.mark.parametrize("outcome", ["died", "home"])
def test_one_outcome_among_fourteen_cannot_be_had_by_subtraction(outcome):
    labs, stays = ward(400)
    stays = stays.with_columns(rare_condition((stays["status"] == outcome).to_numpy()))
    validation = {"test": None, "folds": 2, "subgroups": ["condition", "sex"]}
    results = dc.fit(
        study(labs, stays, subjects={"baseline": ["condition"]}, validation=validation), jobs=1
    ).results
    assert not left_by_subtraction(results) & set(range(1, 10))
    for scores in (results, *results["references"].values()):
        lines = {line["level"]: line for line in scores["subgroups"]}
        assert [lines[level]["events"] for level in ("rare", "mild", "none")] == [None] * 3
        assert lines["rare"]["patients"] == 14 and not lines["rare"]["metrics"] and lines["none"]["metrics"]
        assert lines["f"]["events"] + lines["m"]["events"] == 100


def test_nor_can_a_death_among_stays_whose_deaths_are_too_few_for_a_group():
    status = np.array(["died"] * 5 + ["still in"] * 45 + ["home"] * 250)
    table = pl.DataFrame({"days": np.arange(300) % 17 + 1, "status": status}).with_columns(
        rare_condition(status != "home")
    )
    table = table.with_columns(
        condition=table["condition"].scatter(range(1, 50), "none").scatter(range(50, 63), "rare")
    )
    outcome = {"length": "days", "status": "status", "died": ["died"], "censored": ["still in"]}
    keys = {"task": "stay", "admissions": {"path": table, "exclude": []}, "outcome": outcome}
    results = dc.fit(keys | {"selection": {"recipe": "paper"}, "validation": {"test": 0}}, jobs=1).results
    assert [group["name"] for group in results["characteristics"]["groups"]] == ["All", "Discharged"]
    assert not left_by_subtraction(results) & set(range(1, 10))


def test_first_visits_with_few_events_are_not_reported():
    """Nine patients die within the horizon of their first visit, and many more later."""
    measurements, stays = ward(200)
    dies = pl.col("status") == "died"
    stays = stays.with_columns(ended=pl.when(dies).then(pl.when(dies.cum_sum() <= 9).then(49).otherwise(90)))
    first = stays.select("id", hour=0.0, test=pl.lit("creatinine"), value=1.0)
    visits = study(
        pl.concat([first, measurements]),
        stays.with_columns(pl.col("ended").fill_null(500)),
        outcome={"within": "60 hours", "no_event": ["home"]},
        prediction={"at": "every visit"},
        validation={"test": None, "folds": 2},
    )
    results = dc.fit(visits, jobs=1).results
    assert results["tested"]["events"] > 50 and results["first_visits"] is None
