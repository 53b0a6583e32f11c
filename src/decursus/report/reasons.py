"""A patient's reasons on their page, for any model of measurements. `variables` come largest effect first."""

import polars as pl

from decursus.report.labels import Labels
from decursus.report.words.numbers import listed
from decursus.results.reasons import MAIN_REASONS

CAPTION = (
    "less what it would be had that one input been a usual patient's. "
    "Effects overlap, so they need not add up."
)
_IS_KNOWN = pl.col("value").is_not_null()


def labelled(variables: pl.DataFrame, labels: Labels) -> pl.DataFrame:
    """With each `reason` led by its input's label."""
    rest = pl.col("reason").str.strip_prefix(pl.col("name"))
    return labels.applied(variables.with_columns(rest)).with_columns(reason=pl.col("name") + pl.col("reason"))


def of_values(variables: pl.DataFrame, least: float) -> dict[str, float]:
    """Effects by their reason in words. Those under `least` are too small to draw."""
    return dict(variables.filter(_IS_KNOWN, pl.col("effect").abs() >= least)["reason", "effect"].iter_rows())


def not_measured(variables: pl.DataFrame) -> dict[str, float]:
    """Effects by name. They are zero for an input that many patients lack."""
    return dict(variables.filter(~_IS_KNOWN)["name", "effect"].iter_rows())


def in_brief(variables: pl.DataFrame, up: str, down: str) -> str:
    """Only what stands out is named, so a normal value is no reason."""
    main, sentences = variables.filter("stands_out"), []
    for verb, sign in ((up, 1), (down, -1)):
        moving = variables.filter(_IS_KNOWN, sign * pl.col("effect") > 0)
        if names := moving.filter("stands_out")["name"][:MAIN_REASONS].to_list():
            lead = verb if moving["stands_out"][0] else f"Of the values that stand out, {verb.lower()}"
            sentences.append(f"{lead} it most: {listed(names)}.")
    if names := main.filter(~_IS_KNOWN)["name"][:MAIN_REASONS].to_list():
        sentences.append(f"Not measured, which also moves it: {listed(names)}.")
    return " ".join(sentences) or "No one value sets this patient apart from a usual one."


def cautions(variables: pl.DataFrame) -> list[str]:
    if variables.filter(kind="measured").is_empty() or variables["records"].sum():
        return []
    return ["Nothing that the model reads was measured by this time, so this says little about the patient."]
