"""Regenerate the paper's Tables 1 to 6 and Figs. 4 to 6. A part that fails spares the others."""

import argparse
import sys
from pathlib import Path

from paper import acasxu, digits
from paper.workspace import ROOT, Workspace
from starverify.errors import InputError
from starverify.formats.results.cells import parse_seconds

PARTS = {
    "tables-1-2": acasxu.tables_1_and_2,
    "figure-4": acasxu.figure_4,
    "figure-5": acasxu.figure_5,
    "figure-6": acasxu.figure_6,
    "table-3": digits.table_3,
    "tables-4-6": digits.tables_4_to_6,
}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m paper", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    parser.add_argument("--data", type=Path, help="a folder with networks and images to use")
    parser.add_argument("--from", dest="source", help="a folder or URL with the ACAS Xu networks")
    parser.add_argument(
        "--to", type=Path, default=ROOT / "build" / "paper", help="default: %(default)s"
    )
    parser.add_argument(
        "--timeout",
        type=parse_seconds,
        default=Workspace.timeout,
        help="seconds for each radius of a complete method (default: %(default)s)",
    )
    options = parser.parse_args(arguments)
    data = options.data and options.data.expanduser()
    if data and not data.is_dir():
        parser.error(f"{data} is not a folder")
    try:
        options.to.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot fill {options.to}: {error.strerror}")

    workspace, failed = Workspace(options.to, data, options.source, options.timeout), []
    for name in options.only:
        try:
            PARTS[name](workspace)
        except InputError as error:
            print(f"error: {name}: {error}", file=sys.stderr)
            failed.append(name)
    print(f"The results are in {options.to}.")
    if failed:
        sys.exit(f"error: these parts failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
