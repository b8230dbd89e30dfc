"""The outcome of a search for a radius."""

from dataclasses import asdict

from starverify.analysis.robustness.radius import Probe, Radii
from starverify.formats.json_text import json_text
from starverify.report.text.attacks import decimal_text, goal_text, scaling_text, setting_record
from starverify.report.wording import outcome_line, seconds_text
from starverify.verification.result import Reason

_EXPLANATIONS = {
    Reason.TIMEOUT: "the time ran out",
    Reason.IMPRECISE: "the over-approximation meets the unsafe set",
    Reason.NUMERICAL: "the margin is within rounding error, or no counterexample replays",
    Reason.ROUNDING: "the margin is within a run's rounding; --arithmetic real leaves that out",
    Reason.MEMORY: "the memory ran out",
}


def radii_text(radii: Radii) -> str:
    lines = [f"certified radius {decimal_text(radii.certified)}"]
    if radii.reason:
        step = decimal_text(radii.certified + radii.tolerance)
        lines.append(f"  open at {step} ({radii.reason}): {_EXPLANATIONS[radii.reason]}")
    elif radii.falsified is None:
        lines.append("  the search goes no further")
    if radii.falsified is not None:
        lines.append(f"  counterexample at {decimal_text(radii.falsified)}; --json gives it")
    else:
        seeks = "found" if radii.method.is_complete else "looked for by this method"
        lines.append(f"  no counterexample was {seeks}")
    lines.append(f"  {goal_text(radii.goal)}; {scaling_text(radii.scaling)}")
    effort = f"probes {len(radii.probes)}, VT {seconds_text(radii.seconds)} s"
    lines.append(f"  method {radii.method}, {effort}, arithmetic {radii.arithmetic}")
    return "\n".join(lines)


def radii_so_far_text(radii: Radii) -> str:
    falsified = f", counterexample at {decimal_text(radii.falsified)}" if radii.falsified else ""
    return f"So far: certified radius {decimal_text(radii.certified)}{falsified}"


def probe_text(probe: Probe) -> str:
    return outcome_line(probe.result, f"at {decimal_text(probe.radius)}")


def radii_json(radii: Radii, network: str, image: str) -> str:
    probes = [
        {
            "radius": float(radius),
            "verdict": result.verdict,
            "reason": result.reason,
            "seconds": result.seconds.total,
        }
        for radius, result in radii.probes
    ]
    record = {
        "network": network,
        "image": image,
        "method": radii.method,
        "arithmetic": radii.arithmetic,
        "radius": float(radii.certified),
        "counterexample_radius": radii.falsified and float(radii.falsified),
        "reason": radii.reason,
        "tolerance": float(radii.tolerance),
        **setting_record(radii.scaling, radii.goal),
        "seconds": {"total": radii.seconds},
        "probes": probes,
        "counterexample": radii.counterexample and asdict(radii.counterexample),
    }
    return json_text(record)
