"""JSON in which a `LongDecimal` is a number with all its digits."""

import json

from starverify.decimals import LongDecimal


def json_text(value: object) -> str:
    """As `json.dumps`, which prints every kind of float with at most 17 digits."""
    match value:
        case LongDecimal():
            return repr(value)
        case dict():
            pairs = (f"{json.dumps(str(key))}: {json_text(each)}" for key, each in value.items())
            return f"{{{', '.join(pairs)}}}"
        case list() | tuple() if not set(map(type, value)) <= {float}:
            return f"[{', '.join(map(json_text, value))}]"
    return json.dumps(value)
