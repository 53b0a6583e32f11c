"""Never run: mypy reads this file, and fails if a public name loses its type."""

from pathlib import Path
from typing import assert_type

import polars as pl

import decursus as dc

assert_type(dc.fit("study.toml").predict("labs.csv"), pl.DataFrame)
assert_type(dc.load("run").predictions, pl.DataFrame)
assert_type(dc.init("stays.csv", "stay", "study.toml"), Path)
assert_type(dc.check("study.toml").warnings, list[str])
assert_type(dc.Cohort.from_study("study.toml"), dc.Cohort)
assert_type(dc.CoxPH().fit(pl.DataFrame(), "days").summary(), pl.DataFrame)
assert_type(dc.CoxPH().residuals("dfbeta"), pl.DataFrame)
assert_type(dc.CoxPH().likelihood_ratio_test().p, float)
assert_type(dc.KaplanMeier().fit(pl.DataFrame(), "days").median(), pl.DataFrame)
assert_type(dc.AalenJohansen().fit(pl.DataFrame(), "days", "end").summary(), pl.DataFrame)
dc.fitt  # type: ignore[attr-defined]  # noqa: B018
