"""What a written unit measures, and how large it is.

General libraries of units do not read `K/uL`, `10*9/L`, `mEq/L` or `mm Hg`, so this is a table of its own.
"""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

_NO_UNIT = ("", "-", "--", "unk", "unknown", "none", "nounit", "nounits", "nomatchingconcept")
_PREFIXES = {"k": 1e3, "": 1.0, "d": 0.1, "m": 1e-3, "u": 1e-6, "mc": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}
_PREFIXED = {  # each with what it measures, and its size
    "g": ("mass", 1), "gm": ("mass", 1), "l": ("volume", 1), "mol": ("moles", 1), "eq": ("charge", 1),
    "u": ("units", 1), "iu": ("units", 1), "ui": ("units", 1), "kat": ("units", 6e7),
    "osm": ("osmoles", 1), "osmol": ("osmoles", 1), "pa": ("pressure", 1),
}  # fmt: skip
_PLAIN: dict[str, dict[str, float]] = {
    "mass": {"gram grams": 1, "kgs kilograms": 1e3, "lb lbs lb_av pounds": 453.59237, "oz": 28.349523},
    "volume": {"liter liters litre litres": 1, "100ml": 0.1, "cc": 1e-3, "mm3 cumm cmm": 1e-6},
    "units": {"unit units": 1},
    "length": {"m": 1, "cm": 0.01, "mm": 1e-3, "in in_i inch inches": 0.0254, "ft": 0.3048},
    "pressure": {"mmhg torr": 133.322, "cmh2o": 98.0665, "mbar hpa": 100},
    "time": {
        "ms msec": 1e-3, "s sec secs second seconds": 1, "min mins minute minutes": 60,
        "h hr hrs hour hours": 3_600, "d day days 24h 24hr 24hrs": 86_400, "wk week weeks": 604_800,
        "mo month months": 2_629_800, "a y yr yrs year years": 31_557_600,
    },
    # `G/L` is a billion cells a litre, and `M/uL` a million. The other unit tells which is meant.
    "count": {
        "# 1 cell cells beats breaths resp insp cop copies": 1, "k thou thous thousand": 1e3,
        "m mil mill million mio": 1e6, "g giga": 1e9, "t tera": 1e12,
    },
    "share": {"ratio fraction": 1, "% percent": 0.01},
    "temperature": {"c °c degc cel celsius degreec degreesc degreecelsius degreescelsius": 1},
}  # fmt: skip
_FAHRENHEIT = r"(°|deg|degrees?)?(f|fahrenheit)"
_SHORT = {"bpm": "/min", "rpm": "/min", "lpm": "l/min", "g%": "g/dl", "mg%": "mg/dl"}


class Size(NamedTuple):
    """A value in this unit, times `scale` and plus `offset`, is in the base unit of what it measures."""

    measures: tuple[str, ...]  # ("mass", "volume") for mg/dL
    scale: float
    offset: float = 0


@lru_cache(maxsize=2**12)
def fold_unit(unit: str) -> str:
    """The spelling by which units are compared. Empty where the text says that there is none.

    >>> fold_unit("mg/dL") == fold_unit("MG / DL"), fold_unit("µmol/L"), fold_unit("mm[Hg]")
    (True, 'umol/l', 'mmhg')
    """
    unit = re.sub(r"(?<=10)(?=[⁰¹²³⁴-⁹])", "^", unit).replace("º", "°")
    unit = unicodedata.normalize("NFKC", unit).casefold().replace("μ", "u")
    unit = re.sub(r"[\s\[\](){}]|\.(?!\d)", "", re.sub(r"\bper\b", "/", unit))
    return "" if unit in _NO_UNIT else unit


def sizes_of(unit: str) -> list[Size]:
    """Each way to read a unit; none if it is not known.

    >>> sizes_of("mg/L")
    [Size(measures=('mass', 'volume'), scale=0.001, offset=0)]
    """
    unit = _SHORT.get(fold_unit(unit), fold_unit(unit))
    if re.fullmatch(_FAHRENHEIT, unit):
        return [Size(("temperature",), 5 / 9, -160 / 9)]
    above, *below = unit.split("/")
    sizes = _terms(above or "1") if unit else []
    for term in below:
        sizes = [_divided(size, by) for size in sizes for by in _terms(term) or [Size((term,), 1)]]
    return sizes


def is_plainly_unit(text: str) -> bool:
    """Whether this is a known unit that could not well be the name of something else.

    >>> [is_plainly_unit(text) for text in ("mg/dL", "°F", "kg", "C", "L/D", "3/West", "ICU")]
    [True, True, True, False, False, False, False]
    """
    is_name = (
        len(text) <= 3 and text.isupper() and not text.startswith("°") and text not in ("KG", "G/L", "U/L")
    )
    known = {*_PLAIN, *(measures for measures, _ in _PREFIXED.values())} - {"count"}
    return not is_name and any(size.measures[-1] in known for size in sizes_of(text))


def _terms(term: str) -> list[Size]:
    if power := re.fullmatch(r"(?:x|\u00d7|\*)?10(?:\^|\*\*?|e)(\d\d?)(?:cells)?", term):
        return [Size(("count",), 10.0 ** int(power[1]))]
    plain = [
        Size((measures,), scale)
        for measures, units in _PLAIN.items()
        for names, scale in units.items()
        if term in names.split()
    ]
    return plain + [
        Size((measures,), scale * _PREFIXES[term.removesuffix(name)])
        for name, (measures, scale) in _PREFIXED.items()
        if term.endswith(name) and term.removesuffix(name) in _PREFIXES
    ]


def _divided(size: Size, by: Size) -> Size:
    is_share = size.measures == by.measures and by.measures in (("mass",), ("volume",))
    return Size(("share",) if is_share else size.measures + by.measures, size.scale / by.scale)
