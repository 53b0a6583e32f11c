"""Finding a table's columns by the names and globs of a study."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from decursus.errors import InputError, did_you_mean
from decursus.study.schema import Predictors
from decursus.tables.sources.cells import no_such_column
from decursus.tables.text import fold_name, listed, pair_source, shown


class Headings:
    def __init__(
        self, name: str, columns: Sequence[str], repeated: Iterable[str], times: Mapping[str, str]
    ) -> None:
        """`name` is the table's. `repeated` are names that head more than one of its columns.

        `times` has, by column of dates, the name of the time of day that it took in, to which it answers too.
        """
        self.name, self.columns, self._times = name, list(columns), times
        self._repeated = set(map(fold_name, repeated))
        self._by_key: dict[str, list[str]] = {}
        for heading in self.columns:
            self._by_key.setdefault(fold_name(heading), []).append(heading)
        for day, time in times.items():
            self._by_key.setdefault(fold_name(time), [day])

    def has(self, name: str) -> bool:
        return fold_name(name) in self._by_key

    def find(self, name: str) -> str:
        """The header's own spelling of a name."""
        if not self.has(name):
            raise no_such_column(self.name, name, self.columns)
        headings = self._by_key[fold_name(name)]
        if fold_name(name) in self._repeated or (len(headings) > 1 and name not in headings):
            raise self._named_twice(name)
        return name if name in headings else headings[0]

    def _named_twice(self, name: str) -> InputError:
        return InputError(
            f"{self.name} has more than one column called {shown(name)}. Rename or exclude them."
        )

    def matching(self, patterns: Iterable[str]) -> list[str]:
        """The columns that these names and globs stand for."""
        chosen = {heading for pattern in patterns for heading in self._matches(pattern)}
        return [heading for heading in self.columns if heading in chosen]

    def _matches(self, pattern: str) -> list[str]:
        if headings := self._by_key.get(fold_name(pattern)):
            return [pattern] if pattern in headings else headings
        if not set(pattern) & set("*?["):
            return [one for one in self.columns if fold_name(pair_source(one)) == fold_name(pattern)]
        # In a glob a gap counts, so that `val_*` leaves `valve` alone.
        spaced = _spaced(pattern)
        exact = [
            one for one in self.columns if _fits(one, spaced) or _fits(self._times.get(one, one), spaced)
        ]
        return exact or [one for one in self.columns if fnmatchcase(fold_name(one), fold_name(pattern))]

    def predictors(self, table: Predictors, reserved: Iterable[str | None]) -> list[str]:
        """The columns left by `columns` or `exclude`, without the reserved ones."""
        for key in ("columns", "exclude", "categorical", "keep", "as_written", "convert"):
            for pattern in getattr(table, key) or ():
                if not self._matches(pattern):
                    hint = did_you_mean(pattern, self.columns) or f" Its columns are {listed(self.columns)}."
                    raise InputError(
                        f"{shown(pattern)} under `{key}` matches no column of {self.name}.{hint}"
                    )
        offered = self.columns if table.columns is None else self.matching(table.columns)
        barred = set(self.matching(table.exclude or ()))
        barred.update(self.find(name) for name in reserved if name is not None and self.has(name))
        chosen: dict[str, str] = {}
        for heading in (one for one in offered if one not in barred):
            if chosen.setdefault(fold_name(heading), self.find(heading)) != heading:
                raise self._named_twice(heading)
        return list(chosen.values())


def labelled_code(label: str, code: str) -> str:
    return f"{label} (code {code})"


def is_named(name: str, patterns: Iterable[str]) -> bool:
    """Whether a name or glob of the study stands for this variable, or for the pair that it is half of.

    >>> [is_named(labelled_code("Lactate", "50813"), [one]) for one in ("lactate", "50813", "508")]
    [True, True, False]
    """
    keys = [fold_name(name), fold_name(pair_source(name))]
    if labelled := re.fullmatch(r"(.+) \(code (.+)\)", pair_source(name)):
        keys += map(fold_name, labelled.groups())
    return any(fold_name(one) in keys or _fits(name, _spaced(one)) for one in patterns)


def _fits(name: str, spaced_glob: str) -> bool:
    return any(fnmatchcase(_spaced(one), spaced_glob) for one in {name, pair_source(name)})


def _spaced(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split())
