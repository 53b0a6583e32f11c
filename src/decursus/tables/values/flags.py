"""Yes and no, which one export spells `Y` and `N` and the next `true` and `false`."""

from collections.abc import Mapping
from functools import cache

from decursus.tables.formats import ColumnFormat
from decursus.tables.text import YES_NO, same_flags


def learn_yes_no(counts: Mapping[str, int], known: ColumnFormat) -> None:
    """`counts` has the folded values of a variable. It is a flag if those are nothing but yes and no."""
    values = {value for value, count in counts.items() if count}
    pairs = [pair for pair in YES_NO if values.intersection(pair)]
    is_flag = bool(values) and values <= {word for pair in pairs for word in pair}
    # `1`, `0` and `n` may be three answers, but two whole pairs are two spellings.
    if is_flag and (len(pairs) == 1 or all(values.issuperset(pair) for pair in pairs)):
        known.yes_no = known.yes_no or max(pairs, key=lambda pair: sum(counts.get(word, 0) for word in pair))


@cache
def respellings(yes_no: tuple[str, str] | None) -> dict[str, str]:
    """From each other spelling to that of training."""
    return {other: word for word in yes_no or () for other in same_flags(word) if other != word}
