"""A condition sees its own row, and nothing else."""

from datetime import datetime

import polars as pl
import pytest

from decursus.errors import InputError
from decursus.tables.conditions import Condition

ROWS = pl.DataFrame(
    {
        "value": [1.0, 2.0, None],
        "first": [1.0, 1.0, 1.0],
        "Ward Name": ["ICU", "b", "icu"],
        "seen": [datetime(2019, 1, 1), datetime(2021, 1, 1), None],
    }
)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("value >= 2 * first", [False, True, False]),
        ("lower(ward_name) IN ('icu') -- a comment", [True, False, True]),
        ("\"Ward Name\" LIKE 'I%' OR value IS NULL", [True, False, True]),
        ("year(seen) BETWEEN 2020 AND 2022", [False, True, False]),
        ("seen + INTERVAL 2 DAY < '2020-01-01'", [True, False, False]),
        ("year(age(TIMESTAMP '2022-06-01', seen)) > 2", [True, False, False]),
        ("coalesce(nullif(value, 1), 0) < greatest(first, 0.5)", [True, False, True]),
    ],
)
def test_a_condition_holds_row_by_row(sql, expected):
    assert Condition(sql, "`when`").holds(ROWS).tolist() == expected


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("value IN (SELECT 1 FROM read_csv('{file}'))", "subquery"),
        ("value > 0 FROM read_csv('{file}') UNION SELECT true", "one condition"),
        ("value > 0 FROM data; COPY data TO '{file}'; SELECT 1", "condition"),
        ("value > 0, first > 0", "one condition"),
        ("value > avg(value) OVER ()", "window"),
        ("value > avg(value)", "`avg`"),
        ("random() < value", "`random`"),
        ("seen < now()", "`now`"),
        ("age(seen) > INTERVAL 1 YEAR", "counts to today"),
        ("value >", "not a valid"),
        ("value + 1", "true or false"),
        ("valeu > 1", "Did you mean"),
        ("'value' > '1'", "names no column"),
    ],
)
def test_anything_more_is_refused(sql, message, tmp_path):
    (file := tmp_path / "other.csv").write_text("value\n1\n")
    with pytest.raises(InputError, match=message):
        Condition(sql.format(file=file), "`when`").holds(ROWS)
    assert file.read_text() == "value\n1\n"
