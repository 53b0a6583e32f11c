"""Faults in the user's input, which the command reports without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Literal

FormatSetting = Literal["date_format", "decimal"]


class InputError(ValueError):
    """Says which file, column or setting is wrong and what to change. The command exits 2.

    >>> import decursus as dc
    >>> try:
    ...     dc.check("no-such-study.toml")
    ... except dc.InputError as error:
    ...     "no-such-study.toml" in str(error)
    True
    """


class AmbiguousInput(InputError):
    """A column of dates or numbers that can be read in several ways. `setting` is the key that settles it."""

    def __init__(self, message: str, setting: FormatSetting) -> None:
        super().__init__(message)
        self.setting = setting

    def __reduce__(self) -> tuple[type, tuple[str, FormatSetting]]:
        return type(self), (str(self), self.setting)  # so that it survives the way back from a worker


class DataWarning(UserWarning):
    """The job went on, but a result may mislead unless the user looks at the cause.

    To stop at the first one:

    >>> import warnings
    >>> import polars as pl
    >>> import decursus as dc
    >>> with warnings.catch_warnings(action="error", category=dc.DataWarning):
    ...     dc.CoxPH().fit(pl.DataFrame({"days": [1, 2, 3], "site": 7}), "days")
    Traceback (most recent call last):
    decursus.errors.DataWarning: Left out as redundant ...
    """


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing if no known name is close."""
    by_folded = {option.casefold(): option for option in known}
    close = get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean `{by_folded[close[0]]}`?" if close else ""
