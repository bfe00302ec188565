"""What the text of a cell means: a number, nothing, or just itself."""

import math
import re

SPACES = " \t\N{NO-BREAK SPACE}"
MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan"})
# The further ones are missing only among numbers: among words, "None" is an answer.
MISSING_NUMBER = MISSING | {"?", "NULL", "null", "None", "<NA>", "\\N"}
NAN = re.compile(r"[-+]?nan(\(\w*\))?", re.IGNORECASE)  # as C libraries print it

_NUMBER = r"[-+]?(?:[0-9]+(?:{0}[0-9]*)?|{0}[0-9]+)(?:[eE][-+]?[0-9]+)?"
NUMBERS = {mark: re.compile(_NUMBER.format(re.escape(mark))) for mark in ".,"}
NUMBER = NUMBERS["."]


def to_number(word: str, decimal: str) -> float:
    """NaN if the word stands for a missing number, and infinite if it is no number at all."""
    word = word.replace("\N{MINUS SIGN}", "-")
    if NUMBERS[decimal].fullmatch(word):
        return float(word.replace(",", "."))
    return math.nan if is_gap(word) else math.inf


def is_gap(word: str) -> bool:
    """Whether the word, among numbers, stands for a missing one."""
    return word in MISSING_NUMBER or NAN.fullmatch(word) is not None


def is_number(word: str) -> bool:
    """With either decimal mark."""
    return math.isfinite(to_number(word, "," if "," in word else "."))
