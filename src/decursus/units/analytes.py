"""Common laboratory tests, whose results are given by mass in some countries and by moles in others."""

import re
import unicodedata
from typing import NamedTuple


class Analyte(NamedTuple):
    grams_per_mole: float | None
    charge: int | None = None
    # A typical result in each customary unit, where those lie so far apart that a median tells the unit.
    typical: dict[str, float] = {}  # noqa: RUF012


_ANALYTES = {  # by their names in English and Portuguese, and the usual abbreviations
    "albumin, albumina, alb": Analyte(66_500, typical={"g/dL": 3.5, "g/L": 35}),
    "ammonia": Analyte(17.03),
    "anion gap, base excess, base deficit": Analyte(None, 1),
    "bicarbonate, bicarbonato, bicarb, bicar, hco3, tco2": Analyte(61.02, 1),
    "bilirubin, bilirrubina, bili, tbil, tbili": Analyte(584.66, typical={"mg/dL": 0.8, "umol/L": 14}),
    "bun, urea nitrogen": Analyte(28.014),
    "calcium, calcio, ca": Analyte(40.078, 2),
    "chloride, cloro, cl": Analyte(35.45, 1),
    "cholesterol, colesterol, chol, hdl, ldl": Analyte(386.65),
    "cortisol": Analyte(362.46),
    "creatinine, creatinina, creat, crea, scr, cr": Analyte(113.12, typical={"mg/dL": 1.1, "umol/L": 97}),
    "glucose, glicose, glicemia, gluc, glu": Analyte(180.16, typical={"mg/dL": 125, "mmol/L": 7}),
    "hemoglobin, haemoglobin, hemoglobina, hgb, hb, mchc": Analyte(16_114.5),  # one chain of four
    "iron, ferro, fe": Analyte(55.845),
    "lactate, lactic acid, lactato, lact": Analyte(90.08, 1, {"mg/dL": 16, "mmol/L": 1.8}),
    "magnesium, magnesio, mg": Analyte(24.305, 2),
    "phosphate, phosphorus, fosforo, phos": Analyte(30.974),  # results by mass count the phosphorus alone
    "potassium, potassio, k": Analyte(39.098, 1),
    "sodium, sodio, na": Analyte(22.99, 1),
    "temperature, temperatura, temp": Analyte(None, typical={"°C": 37, "°F": 98.6}),
    "triglycerides, triglyceride, trig": Analyte(885.7, typical={"mg/dL": 130, "mmol/L": 1.5}),
    "urate, uric acid, acido urico": Analyte(168.11, typical={"mg/dL": 5.5, "umol/L": 330}),
    "urea, ureia": Analyte(60.06),
}
_BY_NAME = {name: analyte for names, analyte in _ANALYTES.items() for name in names.split(", ")}
# Words that say where or how it was measured, as in "Creatinine [Mass/volume] in Serum or Plasma".
_ASIDES = re.compile(
    r"\b(serum|plasma|blood|whole|arterial|venous|capillary|body|total|direct|indirect|free|ionized|ionised"
    r"|fasting|random|level|lab|poc|bedside|calculated|measured|mass|moles|volume|in|or|s|p|b)\b"
)


def analyte_of(variable: str) -> Analyte | None:
    """Only a name with no other word in it counts: a ratio or a clearance is another thing.

    >>> analyte_of("Creatinine, Serum") == analyte_of("crea"), analyte_of("protein/creatinine ratio")
    (True, None)
    """
    words = re.sub(r"[\W_]+", " ", re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", variable)))
    named = _ASIDES.sub("", words.casefold()).split()
    if set(named) in ({"hdl", "cholesterol"}, {"ldl", "cholesterol"}):
        named = ["cholesterol"]
    return _BY_NAME.get(" ".join(named))


def customary_unit(variable: str, median: float) -> str | None:
    """The one customary unit of a common test in which this would be an ordinary median.

    >>> customary_unit("creatinine", 0.9), customary_unit("creatinine", 80), customary_unit("creatinine", 9)
    ('mg/dL', 'umol/L', None)
    """
    analyte = analyte_of(variable)
    typical = analyte.typical if analyte else {}
    fitting = [unit for unit, value in typical.items() if value / 2.5 < median < value * 2.5]
    return fitting[0] if len(fitting) == 1 else None


def is_possible(variable: str, unit: str, value: float) -> bool:
    """Whether a patient could have this result, in one of the test's customary units."""
    analyte = analyte_of(variable)
    return analyte is not None and analyte.typical[unit] / 50 < value < analyte.typical[unit] * 100
