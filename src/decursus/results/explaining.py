"""What explanations of both tasks share."""

from collections.abc import Sequence

from decursus.errors import InputError


def unknown_id(id: str, examples: Sequence[object]) -> InputError:
    like = "".join(f" Its ids look like `{example}`." for example in examples)
    return InputError(f"The data has no id `{id}`.{like} Give one of them with --id.")
