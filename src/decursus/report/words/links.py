"""The methods paragraph's sentences on history and codes, for either task."""

from collections.abc import Iterator

from decursus.results.settings import SharedStudy


def linked_methods(study: SharedStudy) -> Iterator[str]:
    if (stays := study.subjects or study.admissions) and stays.history:
        yield "A patient's history was that of the stays in the data which had ended by this one's admission."
    if study.codes:
        known = [f"{one.name}, {one.known or 'from their recorded times'}" for one in study.codes]
        yield (
            f"Codes counted only once they were known ({'; '.join(known)}), as flags for the groups that "
            "were commonest among training patients."
        )
    if any(one.charlson is not False for one in study.codes):
        yield "Any diagnoses in ICD also gave the Charlson index, by the code lists of Quan et al. (2005)."
