import pytest

from decursus.units.conversion import conversion


# The factors are those of the usual printed tables of conventional and SI units.
@pytest.mark.parametrize(
    ("variable", "value", "unit", "expected", "to"),
    [
        ("Creatinine [Mass/volume] in Serum or Plasma", 1, "mg/dl", 88.4, "µmol/L"),
        ("glucose", 100, "mg/dL", 5.55, "mmol/l"),
        ("Bilirubin, Total", 1, "MG/DL", 17.1, "mcmol/L"),
        ("Urea Nitrogen", 10, "mg/dL", 3.57, "mmol/L"),
        ("ureia", 60, "mg/dL", 9.99, "mmol/L"),
        ("cálcio", 5, "mEq/L", 10.02, "mg/dL"),
        ("sodium", 140, "mEq/L", 140, "mmol/L"),
        ("HDL cholesterol", 100, "mg/dL", 2.586, "mmol/L"),
        ("haemoglobin", 10, "g/dL", 6.206, "mmol/L"),
        ("MCHC", 33, "%", 330, "g/L"),
        ("HbA1c", 53, "mmol/mol", 7.0, "%"),
        ("temp", 98.6, "[degF]", 37, "Cel"),
        ("any", 40, "°C", 104, "F"),
        ("any", 40, "mm Hg", 5.333, "kPa"),
        ("any", 7, "K/uL", 7, "x10⁹/L"),
        ("any", 7, "G/L", 7000, "cells/mm3"),
        ("any", 4.5, "m/uL", 4.5, "10*12/L"),
        ("any", 0.04, "ng/mL", 40, "ng/L"),
        ("any", 2, "uIU/mL", 2, "mU/L"),
        ("any", 1, "ukat/L", 60, "U/L"),
        ("any", 220, "[lb_av]", 99.79, "kg"),
        ("any", 70, "in", 177.8, "cm"),
        ("any", 0.42, "L/L", 42, "%"),
        ("any", 80, "bpm", 80, "beats per minute"),
        ("any", 1, "mL/s/1.73m2", 60, "mL/min/1.73m2"),
    ],
)
def test_known_conversions(variable, value, unit, expected, to):
    scale, offset = conversion(unit, to, variable)
    assert value * scale + offset == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("variable", "unit", "to"),
    [
        ("creatine kinase", "mg/dL", "umol/L"),
        ("protein/creatinine ratio", "mg/g", "mg/mmol"),
        ("phosphate", "mEq/L", "mmol/L"),
        ("lymphocytes", "%", "K/uL"),
        ("D-dimer", "ng/mL FEU", "ng/mL"),
        ("any", "mmol/mol", "%"),
        ("any", "#/hpf", "#/lpf"),
        ("any", "", "mg/dL"),
    ],
)
def test_nothing_else_is_guessed(variable, unit, to):
    assert conversion(unit, to, variable) is None
