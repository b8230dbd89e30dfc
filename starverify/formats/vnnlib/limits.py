"""The limits on the size of a query, and the error that refuses one."""

MAX_BYTES = 100_000_000
MAX_CONDITION_LENGTH = 100_000
MAX_PARENTHESES = 20_000_000
MAX_OPEN_PARENTHESES = 100_000
# Each level takes up to three Python frames, which keeps well clear of the recursion limit.
MAX_DEPTH = 100
MAX_DIGITS = 1_000
MAX_EXPONENT = 1_000
# Every number must round outward to a finite float64.
MAX_MAGNITUDE = 10**300
MAX_FRACTION_BITS = 16_384
MAX_VARIABLES = 10_000_000
MAX_WINDOWED_INPUTS = 10_000
MAX_NETWORKS = 100
MAX_TENSORS = 1_000
MAX_DISTINCT = 100
# One more step is allowed for each character of the file.
MAX_STEPS = 500_000
MAX_ALTERNATIVES = 100_000
MAX_COMPARISONS = 5_000_000
MAX_BOX_ENTRIES = 20_000_000
MAX_ENCLOSURE_TERMS = 1_000_000
# Past this, a property is accepted without knowing whether it is vacuous.
MAX_VACUITY_STEPS = 1_000_000


class QueryError(Exception):
    """A fault in a query's text, raised where the file's name is not known."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class Quota:
    """A limit on a running total. Call `spend` before doing the work."""

    def __init__(self, limit: int, refusal: str) -> None:
        self._left = limit
        self._refusal = refusal.format(limit=f"{limit:,}")

    def spend(self, amount: int, line: int | None = None) -> None:
        self._left -= amount
        if self._left < 0:
            raise QueryError(self._refusal, line)
