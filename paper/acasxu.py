"""Tables 1 and 2 and Figs. 4 to 6, on ACAS Xu."""

from dataclasses import replace
from pathlib import Path
from statistics import median

from networks import get_acasxu
from paper.workspace import ROOT, Workspace, markdown_table, repeated, starverify, starverify_json
from specs import write_acasxu
from starverify.errors import InputError
from starverify.parallel.resources import usable_cores
from starverify.report.plots.figures import new_figure, save_figure

_REPEATS = 5
_STATE = "X_0=distance", "X_1=bearing", "X_2=heading", "X_3=own speed", "X_4=intruder speed"
_SCORES = "Y_0=COC", "Y_1=weak left", "Y_2=weak right", "Y_3=strong left", "Y_4=strong right"


def tables_1_and_2(workspace: Workspace) -> None:
    networks = [_network(workspace, f"{a}_{b}") for a in range(1, 6) for b in range(1, 10)]
    methods = repeated("-m", "exact", "approx", "zonotope", "abstract-domain")
    for number, unsafe in ((1, _property(3)), (2, _property(4))):
        table = starverify("table", *networks, "-p", unsafe, *methods)
        workspace.publish(f"table_{number}.txt", table)


def figure_4(workspace: Workspace) -> None:
    command = ["run", _network(workspace, "1_3"), _property(4), "-m", "exact"]
    cores = range(1, usable_cores() + 1)
    # The counts take turns, so that a drift in the machine's speed touches them all alike.
    rounds = [
        [starverify_json(*command, "-j", count)["seconds"]["total"] for count in cores]
        for _ in range(_REPEATS)
    ]
    seconds = list(map(median, zip(*rounds, strict=True)))
    figure = new_figure(5, 3.5)
    axes = figure.subplots()
    axes.plot(cores, seconds, "o-", label=f"measured, median of {_REPEATS}")
    axes.plot(cores, [seconds[0] / count for count in cores], ":", label="perfect scaling")
    axes.set(xlabel="cores", ylabel="verification time (s)", ylim=(0, 1.1 * max(seconds)))
    axes.set_title("Exact method, network 1_3, property 4")
    axes.locator_params("x", integer=True, min_n_ticks=1)
    axes.legend()
    save_figure(figure, workspace.output / "figure_4.png")
    rows = [[str(count), f"{time:.3f}"] for count, time in zip(cores, seconds, strict=True)]
    workspace.publish("figure_4.md", markdown_table(["cores", "VT (s)"], rows))


def figure_5(workspace: Workspace) -> None:
    methods = repeated("-m", "exact", "approx", "zonotope")
    plot = ["--plot", workspace.output / "figure_5.png", *_pairs(_SCORES, (0, 1), (0, 3), (0, 4))]
    ranges = starverify("reach", _network(workspace, "4_1"), _property(4), *methods, *plot)
    workspace.publish("figure_5.txt", ranges)


def figure_6(workspace: Workspace) -> None:
    unsafe = workspace.write("prop_4_prime.vnnlib", property_4_prime())
    plot = ["--plot", workspace.output / "figure_6.png", *_pairs(_STATE, (0, 1), (2, 3), (3, 4))]
    summary = starverify("counterset", _network(workspace, "2_8"), unsafe, *plot)
    workspace.publish("figure_6.txt", summary)


def property_4_prime() -> str:
    """The box is property 4's, but with the headings that the paper's figure shows."""
    original = write_acasxu.SPECIFICATIONS[4]
    distance, bearing, _, *speeds = original.boxes[0]
    high, low = (
        (score - write_acasxu.SCORE_MEAN) / write_acasxu.SCORE_SPAN for score in (15.8, 15.09)
    )
    variant = replace(
        original,
        claim="Variant: clear of conflict scores below 15.8, or strong right above 15.09.",
        networks="2_8",
        boxes=[[distance, bearing, (3.1, 3.14), *speeds]],
        unsafe=[[f"(>= Y_0 {high:.12f})", f"(<= Y_4 {low:.12f})"]],
    )
    return write_acasxu.to_vnnlib(4, variant)


def _pairs(axes: tuple[str, ...], *pairs: tuple[int, int]) -> list[str]:
    return [word for x, y in pairs for word in ("--pair", axes[x], axes[y])]


def _property(number: int) -> Path:
    return ROOT / "specs" / "acasxu" / f"prop_{number}.vnnlib"


def _network(workspace: Workspace, identifier: str) -> Path:
    """From the data folder if it is there, and otherwise as `make acasxu` gets it."""
    name, folder = f"ACASXU_run2a_{identifier}_batch_2000.onnx", ROOT / "networks" / "acasxu"
    if not workspace.acasxu_source and (found := workspace.find(name)):
        return found
    checksum = {name: get_acasxu.read_checksums(get_acasxu.CHECKSUMS)[name]}
    try:
        source = workspace.acasxu_source or get_acasxu.PUBLIC_SOURCE
        get_acasxu.get_networks(source, folder, checksum)
    except get_acasxu.SourceError as error:
        raise InputError(f"{error}; name a folder that has it, with DATA= or FROM=") from None
    return folder / name
