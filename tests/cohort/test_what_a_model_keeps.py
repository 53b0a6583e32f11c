"""Nothing that one patient has may reach a model or a report, which are shared."""

import numpy as np
import polars as pl
import pytest
from raw_ward import fitted, risks, study, ward

import decursus as dc

LABS, STAYS = ward()
NOTES = [f"unshared note {row}" if row % 4 == 0 else "none" for row in range(200)]
OWN_ROWS = [
    LABS[:1].with_columns(test=pl.lit("unshared test"), result=pl.lit("3")),
    LABS[:1].with_columns(result=pl.lit("unshared remark")),
    LABS[:12].with_columns(test=pl.lit("unshared diary"), result=pl.Series(list("abcdefghijkl"))),
]
PRIVATE_LABS = pl.concat([LABS.cast({"result": str}), *OWN_ROWS])
PRIVATE_STAYS = STAYS.with_columns(social=pl.Series(NOTES))


def shared_text(folder):
    files = [path for path in folder.rglob("*") if path.suffix in (".json", ".html", ".toml")]
    assert len(files) >= 2
    return "".join(path.read_text() for path in files).lower()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    stays = PRIVATE_STAYS.with_columns(STAYS["age"].cast(float).scatter(0, 117.25))
    out = tmp_path_factory.mktemp("kept") / "run"
    changes = {
        "subjects": {"baseline": ["age", "social"]},
        "validation": {"test": 0.3, "subgroups": ["social"]},
    }
    return fitted(PRIVATE_LABS, stays, out=out, **changes)


def test_free_text_and_rare_names_are_in_no_shared_file(run):
    assert "unshared" not in shared_text(run.folder)
    assert "117.2" not in str(run.state[0]["vocabulary"])


def test_nor_in_a_validation(run, tmp_path):
    common = LABS.filter(test="pulse").with_columns(test=pl.lit("new test"), result=pl.lit("1"))
    other = study(pl.concat([PRIVATE_LABS, common]), PRIVATE_STAYS, subjects={"baseline": ["age", "social"]})
    report = dc.validate(run, other, out=tmp_path / "report", jobs=1)
    assert "unshared" not in shared_text(tmp_path / "report")
    assert any("`new test` and 2 rare variables" in text for text in report.results["notices"])


def test_rare_levels_count_as_one_level_which_is_not_missing(run):
    first, second, blank = (
        risks(run, LABS, STAYS.with_columns(social=pl.lit(text, pl.String)))
        for text in ("unshared note 0", "never seen", None)
    )
    np.testing.assert_array_equal(first, second)
    assert not np.array_equal(first, blank)
