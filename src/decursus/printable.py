"""Text from a user's file, made safe to print. It imports nothing, because `--help` loads it."""


def printable(text: str, keep: str = "") -> str:
    r"""Characters that a terminal or a one-line comment would act on become spaces, except those in `keep`.

    >>> printable("ward\x1b[2J\n7")
    'ward [2J 7'
    """
    return "".join(char if char.isprintable() or char in keep else " " for char in text)
