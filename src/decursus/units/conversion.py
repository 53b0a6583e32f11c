"""From one unit to another, where that is known."""

from typing import NamedTuple

import polars as pl

from decursus.arrays import Floats
from decursus.units.analytes import Analyte, analyte_of
from decursus.units.sizes import Size, fold_unit, sizes_of


class Conversion(NamedTuple):
    """Multiply by `scale`, then add `offset`."""

    scale: float = 1
    offset: float = 0

    def applied(self, values: Floats) -> Floats:
        """Rounded, so that 3.7 g/dL is the very number that 37 g/L is."""
        if self == SAME:
            return values
        return pl.Series(values * self.scale + self.offset).round_sig_figs(12).to_numpy()


SAME = Conversion()
_HBA1C = {  # the IFCC's master equation
    ("mmol/mol", "%"): Conversion(0.09148, 2.152),
    ("%", "mmol/mol"): Conversion(1 / 0.09148, -2.152 / 0.09148),
}


def conversion(unit: str, to: str, variable: str) -> Conversion | None:
    """None if it is not known. The variable's name settles conversions between mass and moles.

    >>> conversion("g/L", "g/dl", "protein"), conversion("10^9/L", "K/uL", "platelets")
    (Conversion(scale=0.1, offset=0.0), Conversion(scale=1.0, offset=0.0))
    >>> round(conversion("mg/dL", "umol/L", "creatinine").scale, 1), conversion("mg/dL", "umol/L", "other")
    (88.4, None)
    """
    folded, name = (fold_unit(unit), fold_unit(to)), variable.casefold()
    if folded[0] == folded[1]:
        return SAME
    if "a1c" in name and folded in _HBA1C:
        return _HBA1C[folded]
    analyte = analyte_of(variable)
    if "mchc" in name:  # its per cent is grams in 100 mL
        unit, to = ("g/dL" if one == "%" else one for one in folded)
    for first in (_in_moles(size, analyte) for size in sizes_of(unit)):
        for second in (_in_moles(size, analyte) for size in sizes_of(to)):
            if first.measures == second.measures:
                exact = first.scale / second.scale, (first.offset - second.offset) / second.scale
                return Conversion(*(float(f"{number:.12g}") for number in exact))
    return None


def _in_moles(size: Size, analyte: Analyte | None) -> Size:
    each = analyte and {"mass": analyte.grams_per_mole, "charge": analyte.charge}.get(size.measures[0])
    return Size(("moles", *size.measures[1:]), size.scale / each) if each else size
