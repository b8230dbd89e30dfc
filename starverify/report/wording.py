"""The words and number formats that the reports share."""

import math
from dataclasses import asdict

from starverify.errors import InputError
from starverify.formats.results.cells import ERROR
from starverify.verification.result import Result, Seconds

# Longer vectors would push the result off the screen.
MOST_VALUES_SHOWN = 16


def verdict_word(outcome: Result | InputError) -> str:
    return ERROR if isinstance(outcome, InputError) else outcome.verdict


def seconds_text(seconds: float) -> str:
    return f"{seconds:.3f}"


def seconds_record(seconds: Seconds) -> dict[str, float]:
    return {**asdict(seconds), "total": seconds.total}


def outcome_line(outcome: Result | InputError, subject: str) -> str:
    """A line of a list, whose verdicts and times stand in columns."""
    time = reason = ""
    if isinstance(outcome, Result):
        time = f"{seconds_text(outcome.seconds.total)} s"
        reason = f"  ({outcome.reason})" if outcome.reason else ""
        reason += "  (only the run fails)" * outcome.only_in_run
    return f"{verdict_word(outcome):<7} {time:>10}  {subject}{reason}"


def share_text(share: float) -> str:
    """A percentage, rounded down so that unfinished work never reads as 100%."""
    return f"{math.floor(share * 1000) / 10:.1f}%"
