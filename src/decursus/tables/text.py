"""When two spellings are the same name, the same category, or no value at all."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import lru_cache

import polars as pl

from decursus.errors import FormatSetting
from decursus.printable import printable
from decursus.tables.factorizing import FEW, on_all_cores, per_distinct, runs_of

_NO_VALUE = ("", "?", ".", "NA", "N/A", "NaN", "NaT", "NULL", "<NA>", "#N/A", r"\N")
NO_VALUE = tuple({form for word in _NO_VALUE for form in (word, word.lower(), word.upper(), word.title())})
INVISIBLE = "\0\u200b\ufeff"
YES_NO = (("1", "0"), ("true", "false"), ("yes", "no"), ("y", "n"), ("t", "f"), ("sim", "não"))
PAIR_ENDINGS = (" (first)", " (second)")  # of the names of the two halves of `120/80`
_WIDEST_CODE = 12


def fold(text: str) -> str:
    """The spelling by which categories are compared.

    Leading zeros stay, because the diagnosis `04111` is not `4111`.

    >>> fold(" Went  HOME"), fold("41.0"), fold("0,5"), fold("041")
    ('went home', '41', '0.5', '041')
    """
    folded = " ".join(unicodedata.normalize("NFKC", text).casefold().strip(INVISIBLE + " ").split())
    if number := re.fullmatch(r"(-?\d+)[.,](\d+)", folded):
        return f"{number[1]}.{number[2]}" if number[2].strip("0") else number[1]
    return folded


def code_spellings(value: str) -> set[str]:
    """How another export may write this category: `01` or `true` for `1`."""
    digits = value.lstrip("0") or "0"
    padded = {digits.zfill(width) for width in range(_WIDEST_CODE + 1)} if digits.isdigit() else set()
    return padded | same_flags(value)


def spellings_among(value: str, levels: Collection[str]) -> set[str]:
    """Those of a column's folded `levels` that are this value. A letter is a yes or no only among its like.

    >>> spellings_among("f", {"y", "n"}), spellings_among("f", {"f", "h", "n"})
    ({'n'}, {'f'})
    """
    found = {one for one in (value, *code_spellings(value)) if one in levels}
    if not any(len(one) == 1 and one.isalpha() and one != value for one in found):
        return found
    letters = {one for one in levels if len(one) == 1 and one.isalpha()}
    are_flags = letters <= {"y", "n"} or letters <= {"t", "f"} or letters == {"y", "n", "t", "f"}
    return found if are_flags else found - (letters - {value})


def same_flags(value: str) -> set[str]:
    """The spellings of this yes or no. `F` and `0` are not the same, since both are written for a sex.

    >>> sorted(same_flags("n"))
    ['0', 'f', 'false', 'n', 'no', 'não']
    """
    alike = next((set(words) for words in zip(*YES_NO, strict=True) if value in words), set())
    return alike - ({"t", "f"} if value.isdigit() else {"0", "1"} if value in ("t", "f") else set())


def pair_source(name: str) -> str:
    """The name of the column or variable from which this one was split, or else its own."""
    return name.removesuffix(PAIR_ENDINGS[0]).removesuffix(PAIR_ENDINGS[1])


@lru_cache(maxsize=2**14)
def fold_name(name: str) -> str:
    """The spelling by which columns and variables are compared.

    >>> fold_name("Heart Rate") == fold_name("heart_rate")
    True
    """
    return re.sub(r"[\s_\ufeff]+", "", unicodedata.normalize("NFKC", name).casefold())


def words_of(name: str) -> str:
    """In lower case, without accents, and with single spaces.

    >>> words_of("DataInternação_2")
    'data internacao 2'
    """
    spaced = unicodedata.normalize("NFKD", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    letters = "".join(char for char in spaced if not unicodedata.combining(char))
    return " ".join(re.findall(r"[^\W_]+", letters.lower()))


def trimmed(cells: pl.Series, missing: Sequence[str] = ("",)) -> pl.Series:
    """Text without its padding, null where it is one of `missing`."""
    if len(cells) < FEW:
        written = cells.to_list()
        clean = {cell: cell and cell.strip() for cell in set(written)}
        clean = {cell: None if bare in missing else bare for cell, bare in clean.items()}
        if all(cell == bare for cell, bare in clean.items()):
            return cells
        return pl.Series(cells.name, [clean[cell] for cell in written], pl.String)
    if (runs := runs_of(cells)) and trimmed(runs[1], missing).equals(runs[1]):
        return cells
    # Most columns have no padding, and looking for it is cheaper than a copy without it.
    is_padded = on_all_cores(
        cells, lambda cell: cell.str.strip_chars().str.len_bytes() < cell.str.len_bytes()
    )
    text = on_all_cores(cells, lambda cell: cell.str.strip_chars()) if is_padded.any() else cells
    return blanked(text, text.is_in(list(missing)))


def blanks(like: pl.Series, dtype: type[pl.DataType] | pl.DataType) -> pl.Series:
    """Nulls under the name and length of `like`. `Series.clear` would plan a query for it."""
    return pl.Series(like.name, [None], dtype).new_from_index(0, len(like))


def blanked(cells: pl.Series, where: pl.Series) -> pl.Series:
    if not where.any():
        return cells
    return pl.select(pl.when(where.fill_null(False).not_()).then(cells)).to_series().alias(cells.name)


def within_ranges(numbers: pl.Series, ranges: Sequence[tuple[float, float]]) -> pl.Series:
    inside = pl.repeat(False, len(numbers), eager=True)
    for low, high in ranges:
        inside |= numbers.is_between(low, high)
    return inside


def folded(text: pl.Series) -> pl.Series:
    return per_distinct(
        text, lambda cells: pl.Series("", [fold(one) or None for one in cells.to_list()], pl.String)
    )


def as_text(cells: pl.Series) -> pl.Series:
    """Typed cells as a person would write them: 41.0 is `41`."""
    if not cells.dtype.is_float():
        return cells if cells.dtype == pl.String else cells.cast(pl.String)
    return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")


def first_true(flags: pl.Series) -> int | None:
    found = flags.arg_true()
    return found[0] if len(found) else None


def spread(cells: pl.Series, size: int = 200) -> pl.Series:
    """Some of the distinct values, chosen evenly through the column."""
    present = cells.drop_nulls()
    return present.gather([*range(0, len(present), len(present) // size + 1)]).unique(maintain_order=True)


def shown(cell: object) -> str:
    """A cell or name for a message: short, and without characters that a terminal would act on."""
    text = printable(str(cell)[:61])
    return f"`{text[:60]}...`" if len(text) > 60 else f"`{text}`"


def listed(values: Sequence[object], most: int = 15) -> str:
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(shown, values[:most])) + rest


class CellFault(Exception):
    """A cell that cannot be read. Whoever knows its file and column turns this into an `InputError`."""

    def __init__(self, row: int | None, problem: str, setting: FormatSetting | None = None) -> None:
        super().__init__(problem)
        self.row, self.problem = row or 0, problem
        self.setting = setting  # what would settle it, if the cell can be read in several ways
