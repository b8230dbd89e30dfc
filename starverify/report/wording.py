"""The words and number formats that the reports share."""

import math

from starverify.errors import InputError
from starverify.search.result import Result

ERROR = "ERROR"


def verdict_word(outcome: Result | InputError) -> str:
    return ERROR if isinstance(outcome, InputError) else outcome.verdict


def seconds_text(seconds: float) -> str:
    return f"{seconds:.3f}"


def share_text(share: float) -> str:
    """A percentage, rounded down so that unfinished work never reads as 100%."""
    return f"{math.floor(share * 1000) / 10:.1f}%"
