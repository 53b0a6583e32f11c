"""Puts new files in place of a run's joined tables and codes."""

from collections.abc import Sequence
from typing import Any, TypeVar

from decursus.errors import InputError
from decursus.study.lists import as_list
from decursus.study.new_data import moved
from decursus.study.omop import is_view
from decursus.study.schema import CodeTable, Join, LinkedStays, Predictors, Study, Subjects

Linked = TypeVar("Linked", Join, CodeTable)
_SETTLED = ("name", "prefix", "charlson", "max_flags")


def with_linked_tables(saved: Study, new: Study, joins: Any, codes: Any, own: bool) -> Study:
    """`new` has its main tables already. `own` says that it comes from a study that the user has named."""
    section = "subjects" if new.task == "risk" else "admissions"
    trained: LinkedStays = getattr(saved, section) or Subjects()
    stays: LinkedStays = getattr(new, section) or Subjects()
    measurements: list[Predictors] = list(getattr(new, "measurements", []))
    joins, codes, own_joins = as_list(joins), as_list(codes), own
    if own:  # who is predicted, and from what, is the run's to say
        settled = {"history": trained.history, "include": trained.include | stays.include}
        stays = stays.model_copy(update=settled)
        if joins and not any(table.join for table in (stays, *measurements)):
            stays, own_joins = stays.model_copy(update={"join": trained.join}), False
            for at, table in enumerate(getattr(saved, "measurements", [])[: len(measurements)]):
                measurements[at] = measurements[at].model_copy(update={"join": table.join})

    tables = [stays, *measurements]
    wanted = sorted((join for table in tables for join in table.join), key=lambda join: join.order or 0)
    placed = dict(zip(map(id, wanted), _placed(wanted, joins, "join", own_joins), strict=True))
    tables = [one.model_copy(update={"join": [placed[id(join)] for join in one.join]}) for one in tables]
    changes: dict[str, Any] = {"codes": _codes(saved, new, codes, own)}
    if getattr(new, section) is not None or trained.history or trained.include:
        changes[section] = tables[0]
    if measurements:
        changes["measurements"] = tables[1:]
    return new.model_copy(update=changes)


def _codes(saved: Study, new: Study, sources: list[Any], own: bool) -> list[CodeTable]:
    if own and not new.codes and any(map(is_view, saved.codes)):
        raise InputError("The run reads OMOP's conditions. Give the study their [[codes]] table.")
    if not (own and new.codes):
        return _placed(saved.codes if own else new.codes, sources, "codes", own=False)
    if len(new.codes) != len(saved.codes):
        raise InputError(
            f"The run was fitted with {len(saved.codes)} [[codes]] tables, and the study has "
            f"{len(new.codes)}. Give the same ones, in the same order."
        )
    tables = [
        table.model_copy(update={key: getattr(trained, key) for key in _SETTLED})
        for table, trained in zip(new.codes, saved.codes, strict=True)
    ]
    for table, trained in zip(tables, saved.codes, strict=True):
        if table.known and trained.known and table.known != trained.known:
            raise InputError(
                f'The run was fitted on `{trained.name}` as `known = "{trained.known}"`. Say so.'
            )
    return _placed(tables, sources, "codes", own)


def _placed(tables: Sequence[Linked], sources: list[Any], option: str, own: bool) -> list[Linked]:
    if any(map(is_view, tables)):  # those come with the CDM
        others = iter(_placed([table for table in tables if not is_view(table)], sources, option, own))
        return [table if is_view(table) else next(others) for table in tables]
    if len(sources) != len(tables) and (sources or not own):
        what = [
            f"on `{'`, `'.join(one.keys)}`" if isinstance(one, Join) else f"`{one.name}`" for one in tables
        ]
        raise InputError(
            f"The run takes --{option} once for each such table, in the study's order: "
            f"{', then '.join(what) or 'it has none'}. It was given {len(sources)}."
        )
    return [moved(table, sources[at] if sources else None, option, own) for at, table in enumerate(tables)]
