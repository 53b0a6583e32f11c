"""The Charlson index, with its original weights, from the codes of Quan et al., Med Care 2005;43:1130-9."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from decursus.arrays import Flags, Floats


class Comorbidity(NamedTuple):
    name: str
    weight: int
    icd9: str  # prefixes, and ranges of them
    icd10: str
    unless: str | None = None  # the graver form, which counts in its place


COMORBIDITIES = (
    Comorbidity("myocardial infarction", 1, "410 412", "I21 I22 I252"),
    Comorbidity(
        "heart failure",
        1,
        "39891 40201 40211 40291 40401 40403 40411 40413 40491 40493 4254-4259 428",
        "I099 I110 I130 I132 I255 I420 I425-I429 I43 I50 P290",
    ),
    Comorbidity(
        "peripheral vascular disease",
        1,
        "0930 4373 440 441 4431-4439 4471 5571 5579 V434",
        "I70 I71 I731 I738 I739 I771 I790 I792 K551 K558 K559 Z958 Z959",
    ),
    Comorbidity("cerebrovascular disease", 1, "36234 430-438", "G45 G46 H340 I60-I69"),
    Comorbidity("dementia", 1, "290 2941 3312", "F00-F03 F051 G30 G311"),
    Comorbidity(
        "chronic lung disease",
        1,
        "4168 4169 490-505 5064 5081 5088",
        "I278 I279 J40-J47 J60-J67 J684 J701 J703",
    ),
    Comorbidity(
        "rheumatic disease", 1, "4465 7100-7104 7140-7142 7148 725", "M05 M06 M315 M32-M34 M351 M353 M360"
    ),
    Comorbidity("peptic ulcer", 1, "531-534", "K25-K28"),
    Comorbidity(
        "mild liver disease",
        1,
        "07022 07023 07032 07033 07044 07054 0706 0709 570 571 5733 5734 5738 5739 V427",
        "B18 K700-K703 K709 K713-K715 K717 K73 K74 K760 K762-K764 K768 K769 Z944",
        unless="moderate or severe liver disease",
    ),
    Comorbidity(
        "uncomplicated diabetes",
        1,
        "2500-2503 2508 2509",
        " ".join(f"E1{kind}{complication}" for kind in "01234" for complication in "01689"),
        unless="complicated diabetes",
    ),
    Comorbidity(
        "complicated diabetes",
        2,
        "2504-2507",
        " ".join(f"E1{kind}{complication}" for kind in "01234" for complication in "23457"),
    ),
    Comorbidity(
        "hemiplegia or paraplegia",
        2,
        "3341 342 343 3440-3446 3449",
        "G041 G114 G801 G802 G81 G82 G830-G834 G839",
    ),
    Comorbidity(
        "kidney disease",
        2,
        "40301 40311 40391 40402 40403 40412 40413 40492 40493 582 5830-5837 585 586 5880 V420 V451 V56",
        "I120 I131 N032-N037 N052-N057 N18 N19 N250 Z490-Z492 Z940 Z992",
    ),
    Comorbidity(
        "cancer",
        2,
        "140-172 174-195 200-208 2386",
        "C00-C26 C30-C34 C37-C41 C43 C45-C58 C60-C76 C81-C85 C88 C90-C97",
        unless="metastatic cancer",
    ),
    Comorbidity(
        "moderate or severe liver disease",
        3,
        "4560-4562 5722-5728",
        "I850 I859 I864 I982 K704 K711 K721 K729 K765-K767",
    ),
    Comorbidity("metastatic cancer", 6, "196-199", "C77-C80"),
    Comorbidity("HIV or AIDS", 6, "042-044", "B20-B22 B24"),
)


def comorbidities_of(code: str, version: int) -> set[str]:
    """For a code in capitals, without its dot.

    >>> sorted(comorbidities_of("40403", 9)), comorbidities_of("V434", 10)
    (['heart failure', 'kidney disease'], set())
    """
    by_prefix = _by_prefix(version)
    return {name for length in (3, 4, 5) for name in by_prefix.get(code[:length], ())}


def charlson_index(has: Callable[[str], Flags]) -> Floats:
    """`has` says who has the comorbidity of a name."""
    found = {one.name: has(one.name) for one in COMORBIDITIES}
    counted = (
        found[one.name] & ~found[one.unless] if one.unless else found[one.name] for one in COMORBIDITIES
    )
    return np.sum([one.weight * own for one, own in zip(COMORBIDITIES, counted, strict=True)], 0, np.float64)


@cache
def _by_prefix(version: int) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for one in COMORBIDITIES:
        for prefix in _prefixes(one.icd9 if version == 9 else one.icd10):
            names.setdefault(prefix, []).append(one.name)
    return names


def _prefixes(written: str) -> Iterator[str]:
    for part in written.split():
        first, _, last = part.partition("-")
        digits = first.lstrip("ABCDEFGHIJKLMNOPQRSTUVWXYZ")
        letter = first.removesuffix(digits)
        for number in range(int(digits), int((last or first).removeprefix(letter)) + 1):
            yield f"{letter}{number:0{len(digits)}}"
