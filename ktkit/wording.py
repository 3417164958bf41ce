"""Numbers in sentences."""


def count(number: int, noun: str) -> str:
    """The number with its noun, as in "1 student" and "1,200 students"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
