"""`python -m starverify_checker NET PROP PROOF`, for a copy of this package on its own."""

from argparse import ArgumentParser
from pathlib import Path

from starverify_checker.check import check
from starverify_checker.errors import BadInputError, InvalidProofError

parser = ArgumentParser("python -m starverify_checker", epilog="0: valid. 1: not. 2: bad input.")
for name in ("network", "property", "proof"):
    parser.add_argument(name, type=Path)
try:
    checked = check(**vars(parser.parse_args()))
except BadInputError as error:
    parser.exit(2, f"Error: {ascii(str(error))[1:-1]}\n")
except InvalidProofError as error:
    print(f"INVALID  {error}")
    parser.exit(1)
print(f"VALID  {checked.verdict} {checked.where}")
