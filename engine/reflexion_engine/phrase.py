"""Small pieces of English."""


def count(number: int, noun: str) -> str:
    """The number with its noun, as in "1 test" and "1,200 tests"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
