"""One row for each patient who is in, from what a risk run and a stay run say of them."""

from collections.abc import Mapping

import polars as pl

from decursus.errors import InputError
from decursus.results.present import Present
from decursus.results.reasons import in_words
from decursus.tables.text import listed

_ALWAYS = {"risk": pl.Float64, "risk_time": pl.String, "reasons": pl.String}


def joined_table(found: Mapping[str, Present]) -> pl.DataFrame:
    """Ranked by risk, or without one by the likely day of discharge.

    Someone whom one run's data shows to have left is not in, whatever the other's says.
    """
    _require_shared_ids(list(found.values()))
    names = {task: "stay_reasons" if task == "stay" and len(found) > 1 else "reasons" for task in found}
    table, *others = (_with_reasons(present, names[task]) for task, present in found.items())
    for other in others:
        shared = [name for name in other.columns if name in table.columns and name != "id"]
        table = table.join(other, "id", "full", coalesce=True, suffix=" again", maintain_order="left_right")
        table = table.with_columns(pl.coalesce(f"{name} again", name).alias(name) for name in shared)
        table = table.drop(f"{name} again" for name in shared)
    table = table.filter(~pl.col("id").is_in(pl.concat(one.gone for one in found.values()).implode()))
    if "risk" in found:
        table = table.sort(
            [pl.col("risk").is_null(), "risk_has_lapsed", -pl.col("risk"), "id"], nulls_last=True
        )
    else:
        table = table.sort(
            pl.col("median_days") - pl.col("days_so_far"), "remaining_days", "id", nulls_last=True
        )
    table = table.with_columns(
        pl.lit(None, kind).alias(name) for name, kind in _ALWAYS.items() if name not in table
    )
    first = ["id", *(["group"] if "group" in table else []), "days_so_far", *_ALWAYS]
    return table.select(*first, pl.exclude(first))


def _with_reasons(present: Present, name: str) -> pl.DataFrame:
    words = present.reasons.group_by("id").agg(in_words().str.join("; ").alias(name))
    return present.table.join(words, "id", "left", maintain_order="left")


def _require_shared_ids(found: list[Present]) -> None:
    ids = [pl.concat([one.table["id"], one.gone]) for one in found]
    if len(ids) > 1 and all(map(len, ids)) and not ids[0].is_in(ids[1].implode()).any():
        risk, stay = (listed(one.head(3).to_list()) for one in ids)
        raise InputError(
            f"The two runs' data have no id in common: the risk run's has {risk}, and the stay run's {stay}. "
            "Both must name the stay by the same `id`."
        )
