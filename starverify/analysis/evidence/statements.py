"""What a property or a closed loop demands, in its author's names and units."""

from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from starverify.analysis.reading import read_network
from starverify.errors import InputError
from starverify.formats.loop.reader import read_problem, tables_of
from starverify.formats.networks import read_as
from starverify.formats.queries import or_packed
from starverify.formats.text import read_commented_text
from starverify.formats.vnnlib import read_vnnlib
from starverify.formats.vnnlib.limits import MAX_BYTES
from starverify.formats.vnnlib.names import Quantities, definition_text, quantities_of
from starverify.formats.vnnlib.phrasing import Phrase, number_text, range_text, shortened
from starverify.frozen import frozen
from starverify.graph.loop.problem import Range, Requirement
from starverify.graph.network import Network
from starverify.graph.property import Ball, Case, Constraint, DeclaredTensor, Property, Region
from starverify.options import Options

Item = TypeVar("Item")
Text = TypeVar("Text")

# A list of up to a page is shown whole. Of a longer one, more than a sample would tell nothing.
_LONGEST_LIST, _SAMPLE = 40, 6


@frozen
class Excerpt(Generic[Text]):
    shown: list[Text]
    omitted: int


class Spread(NamedTuple):
    """How many inputs `vary`, the `widest` range, and the `lowest` and `highest` ends."""

    vary: int
    widest: str
    lowest: str
    highest: str


@frozen
class CaseStatement:
    """Each input that meets `ranges` and `constraints` must give all of `required`, or else one."""

    ranges: Excerpt[str]
    spread: Spread
    constraints: Excerpt[str]
    required: Excerpt[str]
    needs_all: bool


@frozen
class PropertyStatement:
    """`definitions` relate the names in the cases to the network's variables, and `tensors` relate
    those to a query in VNN-LIB 2.0."""

    comment: list[str]
    is_vacuous: bool
    cases: Excerpt[CaseStatement]
    definitions: Excerpt[str]
    tensors: tuple[DeclaredTensor, ...]


@frozen
class LoopStatement:
    """Each of `requirements` is a condition, and when it must hold. Other lists are formulas."""

    comment: list[str]
    is_vacuous: bool
    period: str
    steps: int
    is_discrete: bool
    states: list[str]
    initial: list[str]
    disturbances: list[str]
    definitions: list[str]
    inputs: list[str]
    controls: list[str]
    plant: list[str]
    requirements: list[tuple[str, str]]


def state_property(path: Path, options: Options) -> PropertyStatement:
    """Raises InputError."""
    unsafe, is_vacuous = _noting_vacuity(
        lambda allowed: read_vnnlib(path, allow_vacuous=allowed, keeps_balls=True), options
    )
    quantities = quantities_of(unsafe)
    return PropertyStatement(
        _opening_comment(path, ";"),
        is_vacuous,
        _excerpt(unsafe.cases, lambda case: _case(case, unsafe, quantities)),
        _excerpt(sorted(quantities.items()), lambda pair: definition_text(*pair)),
        unsafe.tensors,
    )


def state_loop(path: Path, options: Options) -> LoopStatement:
    """Raises InputError and ModelError."""

    def controller(file: Path) -> Network:
        return read_as(read_network, or_packed(file), **options.reading)

    problem, is_vacuous = _noting_vacuity(
        lambda allowed: read_problem(path, controller, allow_vacuous=allowed), options
    )
    tables = tables_of(path)

    def equations(key: str, left: str = "{}") -> list[str]:
        return [f"{left.format(name)} = {text}" for name, text in tables.get(key, {}).items()]

    return LoopStatement(
        _opening_comment(path, "#"),
        is_vacuous,
        number_text(problem.period),
        problem.steps,
        problem.is_discrete,
        problem.states,
        [_within(*pair) for pair in problem.initial.items()],
        [_within(*pair) for pair in problem.disturbances.items()],
        equations("define"),
        [f"X_{index} = {text}" for index, text in enumerate(tables.get("inputs", problem.states))],
        equations("controls"),
        equations("next", "next {}") + equations("derivatives", "d {} / dt"),
        [(each.text, _when(each)) for each in problem.requirements],
    )


def _noting_vacuity(read: Callable[[bool], Item], options: Options) -> tuple[Item, bool]:
    """What is read, and whether that took `allow_vacuous`."""
    try:
        return read(False), False
    except InputError:
        if not options.allow_vacuous:
            raise
    return read(True), True


def _opening_comment(path: Path, mark: str) -> list[str]:
    lines = read_commented_text(path, MAX_BYTES).lstrip().split("\n", _LONGEST_LIST)
    comments = list(takewhile(lambda line: line.startswith(mark), lines))
    if len(comments) > _LONGEST_LIST:
        comments[-1] = "..."
    texts = (line.lstrip(mark).removeprefix(" ").expandtabs().rstrip() for line in comments)
    return [text for text in texts if text and not text.startswith("name:")]


def _excerpt(items: Sequence[Item], describe: Callable[[Item], Text]) -> Excerpt[Text]:
    shown = items if len(items) <= _LONGEST_LIST else items[:_SAMPLE]
    return Excerpt(list(map(describe, shown)), len(items) - len(shown))


def _case(case: Case, unsafe: Property, quantities: Quantities) -> CaseStatement:
    def opposite(constraint: Constraint) -> str:
        return Phrase.of(constraint, quantities).negated().text(is_flipped=True)

    def any_opposite(alternative: Sequence[Constraint]) -> str:
        return shortened(list(map(opposite, alternative)), " or ") or "false"

    def cut(each: Constraint | Ball) -> str:
        return _ball(each) if isinstance(each, Ball) else Phrase.of(each, quantities).text()

    region, alternatives = case.region, case.alternatives
    is_choice = len(alternatives) == 1 and len(alternatives[0]) > 1
    cuts: list[Constraint | Ball] = [*region.balls, *region.constraints]
    return CaseStatement(
        _excerpt(range(unsafe.input_size), lambda index: range_text(region, index, quantities)),
        _spread(region),
        _excerpt(cuts, cut),
        _excerpt(alternatives[0], opposite) if is_choice else _excerpt(alternatives, any_opposite),
        needs_all=not is_choice,
    )


def _spread(region: Region) -> Spread:
    widths = [upper - lower for lower, upper in zip(region.lower, region.upper, strict=True)]
    sizes = max(widths), min(region.lower), max(region.upper)
    return Spread(sum(map(bool, widths)), *(number_text(each, 6) for each in sizes))


def _ball(ball: Ball) -> str:
    def terms() -> Iterator[str]:
        for index, weight, center in ball.distances:
            offset = f" {'-' if center > 0 else '+'} {number_text(abs(center))}" * bool(center)
            yield f"{number_text(weight)} " * (weight != 1) + f"abs(X_{index}{offset})"

    relation = "<" if ball.strict else "<="
    return f"{shortened(list(terms()), ' + ')} {relation} {number_text(ball.radius)}"


def _within(name: str, ends: Range) -> str:
    lower, upper = map(number_text, ends)
    return f"{name} = {lower}" if ends[0] == ends[1] else f"{lower} <= {name} <= {upper}"


def _when(requirement: Requirement) -> str:
    start, end = map(number_text, (requirement.start, requirement.end))
    is_instant = requirement.start == requirement.end
    return f"at time {end}" if is_instant else f"from time {start} to {end}"
