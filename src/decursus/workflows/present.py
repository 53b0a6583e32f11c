"""What `today` and `beds` share: the moment that they speak of."""

from datetime import datetime, timedelta

from decursus.errors import InputError
from decursus.notices import notice
from decursus.study.now import Moment

_CLOCKS_APART = timedelta(minutes=5)


def accept_as_now(latest: Moment) -> None:
    """Without --now, the latest time in the data stands for it."""
    assert isinstance(latest, datetime)
    if latest > datetime.now(latest.tzinfo) + _CLOCKS_APART:
        raise InputError(
            f"The latest time in the data, {latest:%Y-%m-%d %H:%M}, lies in the future, as with planned "
            "admissions or shifted dates. Give the time with --now."
        )
    notice(f"Without --now, now is the latest time in the data, {latest:%Y-%m-%d %H:%M}.")
