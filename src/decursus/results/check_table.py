"""One table of what `check` understood."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CheckTable:
    title: str
    header: tuple[str, ...]
    rows: list[tuple[object, ...]]
