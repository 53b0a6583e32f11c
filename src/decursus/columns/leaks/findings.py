"""What a leak check says about a column."""

from dataclasses import dataclass
from enum import Enum, auto


class Cause(Enum):
    IDENTIFIER = auto()
    OUTCOME = auto()  # it tells how the course ended
    DURATION = auto()  # it tells how long the course lasted
    LATE = auto()  # it is dated, or was recorded, after the prediction
    UNPLACED = auto()  # a date that nothing shows to be early or late
    COPY = auto()  # of a column that cannot be used
    NO_INFORMATION = auto()

    @classmethod
    def known_later(cls) -> set["Cause"]:
        return {cls.OUTCOME, cls.DURATION, cls.LATE}


@dataclass(frozen=True)
class Finding:
    cause: Cause
    reason: str  # a sentence
    advice: str = ""

    @property
    def clause(self) -> str:
        """The reason, to follow "because"."""
        return self.reason[0].lower() + self.reason[1:].removesuffix(".")

    def __str__(self) -> str:
        return f"{self.reason} {self.advice}".strip()


Findings = dict[str, Finding]  # by column
