"""Claims about two runs, as a property of two networks side by side that `verify` decides."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from itertools import permutations
from typing import TYPE_CHECKING

from starverify.analysis import arguments
from starverify.analysis.budget import ResourceBudget
from starverify.analysis.instance import Instance, Settings
from starverify.analysis.reading import InputRanges, read_query
from starverify.analysis.refining import running
from starverify.analysis.refining.comparison import check_sizes
from starverify.errors import InputError
from starverify.formats.networks import NetworkSource
from starverify.formats.queries import PropertySource, Query, name_of
from starverify.graph.joining import side_by_side
from starverify.graph.network import Network
from starverify.graph.property import Case, Constraint, Property, Region, Terms, collected
from starverify.options import DEFAULT_OPTIONS, Method, Options
from starverify.sets.convex import Box
from starverify.verification.result import Progress, Result

if TYPE_CHECKING:
    from distributed import Client

# There is an alternative for each pair of classes.
_MOST_CLASSES = 100
_ZERO = Fraction(0)


def same_class(
    first: NetworkSource,
    second: NetworkSource,
    box: Box | InputRanges | PropertySource,
    *,
    argmin: bool = False,
    options: Options = DEFAULT_OPTIONS,
    timeout: float | None = None,
    jobs: int | None = None,
    max_memory: int | None = None,
    client: "Client | None" = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Result:
    """SAFE if both always have the same highest output, or lowest with `argmin`.

    Of equal outputs the first counts. A counterexample has the input twice, and both outputs.
    """

    def read() -> tuple[Network, Property]:
        queries = [_read(each, box, options) for each in (first, second)]
        check_sizes(*queries)
        if not 2 <= (classes := queries[0].network.output_size) <= _MOST_CLASSES:
            raise InputError(f"classes need 2 to {_MOST_CLASSES} outputs, but there are {classes}")

        def wins(winner: int, start: int) -> tuple[Constraint, ...]:
            return tuple(
                Constraint((), _less(start + k, start + winner, argmin), _ZERO, strict=k < winner)
                for k in range(classes)
                if k != winner
            )

        one, other = ([wins(k, start) for k in range(classes)] for start in (0, classes))
        differ = (one[i] + other[j] for i, j in permutations(range(classes), 2))
        return _joined(queries, differ)

    resources = arguments.resources(jobs, max_memory, client)
    budget = ResourceBudget(arguments.seconds(timeout), resources)
    return Instance(Settings("the networks", read, Method.AUTO, options, budget)).run(on_progress)


def monotonic(
    network: NetworkSource,
    box: Box | InputRanges | PropertySource,
    *,
    input: int,
    output: int = 0,
    decreasing: bool = False,
    margin: float | Fraction = 0,
    options: Options = DEFAULT_OPTIONS,
    timeout: float | None = None,
    jobs: int | None = None,
    max_memory: int | None = None,
    client: "Client | None" = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Result:
    """SAFE if raising this input alone never lowers this output by more than `margin`.

    With `decreasing`, it never raises it so. A counterexample has the two inputs, the lower first,
    and their two outputs.
    """
    allowed = running.exactly("margin", margin)

    def read() -> tuple[Network, Property]:
        query = _read(network, box, options)
        inputs, outputs = query.network.input_size, query.network.output_size
        for name, index, size in (("input", input, inputs), ("output", output, outputs)):
            if arguments.whole(name, index, least=0) >= size:
                raise InputError(f"there is no {name} {index}; the last is {size - 1}")
        change = _less(outputs + output, output, decreasing)
        return _joined([query, query], [(Constraint((), change, -allowed, strict=True),)], input)

    resources = arguments.resources(jobs, max_memory, client)
    budget = ResourceBudget(arguments.seconds(timeout), resources)
    name = name_of(network, "the network")
    return Instance(Settings(name, read, Method.AUTO, options, budget)).run(on_progress)


def _read(
    network: NetworkSource, box: Box | InputRanges | PropertySource, options: Options
) -> Query:
    return read_query(network, box, allow_vacuous=options.allow_vacuous, **options.reading)


def _less(index: int, other: int, is_negated: bool = False) -> Terms:
    """One variable less another."""
    sign = Fraction(-1 if is_negated else 1)
    return collected([(index, sign), (other, -sign)])


def _joined(
    queries: list[Query], alternatives: Iterable[tuple[Constraint, ...]], rising: int | None = None
) -> tuple[Network, Property]:
    """Both get the same input, except that the second's input `rising` may be higher."""
    box = running.only_region(queries[0], is_box=True)
    size = len(box.lower)
    ties = [Constraint(_less(i, size + i), (), _ZERO) for i in range(size)]
    ties += [Constraint(_less(size + i, i), (), _ZERO) for i in range(size) if i != rising]
    below, above = (each | {size + i for i in each} for each in (box.open_below, box.open_above))
    case = Case(Region(2 * box.lower, 2 * box.upper, tuple(ties), below, above), (*alternatives,))
    network = side_by_side([query.network for query in queries])
    return network, Property(network.input_size, network.output_size, (case,))
