"""The setting of a robustness question, in words and as JSON."""

from decimal import Decimal
from fractions import Fraction

from starverify.analysis.robustness.attacks import Goal, Label, OutputRange, Scaling


def decimal_text(number: Fraction | float) -> str:
    """All the digits, with no exponent."""
    return f"{Decimal(repr(float(number))).normalize():f}"


def goal_text(goal: Goal) -> str:
    if isinstance(goal, Label):
        return f"label {goal.index}"
    return f"outputs between {decimal_text(goal.lower)} and {decimal_text(goal.upper)}"


def scaling_text(scaling: Scaling) -> str:
    clip = "[{}, {}]".format(*map(decimal_text, scaling.clip)) if scaling.clip else None
    limits = f"clipped to {clip}" if clip else "not clipped"
    return f"inputs = pixels / {decimal_text(scaling.scale)}, {limits}"


def setting_record(scaling: Scaling, goal: Goal | None) -> dict[str, object]:
    ends = (goal.lower, goal.upper) if isinstance(goal, OutputRange) else None
    return {
        "scale": float(scaling.scale),
        "clip": scaling.clip and list(map(float, scaling.clip)),
        "label": goal.index if isinstance(goal, Label) else None,
        "output_range": ends and list(map(float, ends)),
    }
