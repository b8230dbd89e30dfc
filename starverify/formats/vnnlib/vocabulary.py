"""What the words of a condition mean: variables, the user's names and units, and pi."""

from collections.abc import Sequence
from fractions import Fraction

from starverify.formats.vnnlib.assertions import Interpreter
from starverify.formats.vnnlib.declarations import FlatDeclarations, Variable, flat_name
from starverify.formats.vnnlib.formulas import Formula
from starverify.formats.vnnlib.infix import checked_name, read_condition
from starverify.formats.vnnlib.limits import MAX_STEPS, QueryError, Quota
from starverify.formats.vnnlib.names import Quantities, Quantity
from starverify.formats.vnnlib.syntax import show
from starverify.formats.vnnlib.terms import as_combination
from starverify.formats.vnnlib.units import Constant


class Vocabulary:
    """Its methods raise QueryError."""

    def __init__(self, inputs: int, outputs: int) -> None:
        self.inputs, self.outputs = inputs, outputs
        self.pi = Variable(False, inputs)
        self.names: dict[str, Variable] = {}
        self.units: dict[Variable, tuple[Constant, Constant]] = {}

    @property
    def quantities(self) -> Quantities:
        return {
            variable: Quantity(name, *(each.at() for each in self.units.get(variable, ())))
            for name, variable in self.names.items()
        }

    def name_all(self, names: Sequence[str], *, are_outputs: bool) -> None:
        size, noun = (self.outputs, "outputs") if are_outputs else (self.inputs, "inputs")
        if len(names) != size:
            raise QueryError(f"the network has {size:,} {noun}, but {len(names):,} are named")
        for position, name in enumerate(map(checked_name, names)):
            if name in self.names:
                raise QueryError(f"{show(name)} is given twice")
            self.names[name] = Variable(are_outputs, position)

    def normalise(self, name: str, mean: str, scale: str) -> None:
        """The network's variable is `(name - mean) / scale`. X or Y stands for all of them."""
        variables = [
            each for own, each in self.names.items() if name in (own, "XY"[each.is_output])
        ]
        if not variables:
            raise QueryError(f"{show(name)} is not among the names that are given")
        unit = self.constant(mean), self.constant(scale)
        if not unit[1].is_positive:
            raise QueryError(f"the scale of {name} must be above zero, not {scale}")
        if unit[1].times_pi and variables[0].is_output:
            raise QueryError(f"the scale of an output cannot hold pi; give {name} a decimal")
        for variable in variables:
            if self.units.setdefault(variable, unit) is not unit:
                raise QueryError(f"{flat_name(variable)} is normalised twice")

    def constant(self, text: str) -> Constant:
        """Such as `-pi + 0.005`, or `2 / 255`."""
        try:
            value = self._interpreter("", 0, 0).value(read_condition(text, 0, 0, {}), 1)
        except (QueryError, RecursionError):
            value = None
        if isinstance(value, Fraction | Variable | dict):
            terms = as_combination(value)
            constant = Constant(terms.get(None, Fraction(0)), terms.get(self.pi, Fraction(0)))
            if all(not each or 1e-100 <= abs(each) < 1e100 for each in constant):
                return constant
        raise QueryError(f"{show(text)} is not a number of ordinary size, such as 0.5 or -pi/2")

    def formula(self, place: str, text: str, *, negated: bool, on_outputs: bool) -> Formula:
        """In the user's units, with `pi` as a variable. `place` is for messages."""
        expression = read_condition(text, self.inputs, self.outputs, self.names)
        interpreter = self._interpreter(place, self.inputs, self.outputs * on_outputs)
        try:
            return interpreter.formula(expression, 1, negated=negated)
        except QueryError as error:
            if "pi" in text and "not linear" in str(error):
                raise QueryError(f"{error}; pi may only be multiplied by a number") from None
            raise

    def _interpreter(self, place: str, inputs: int, outputs: int) -> Interpreter:
        declarations = FlatDeclarations.of_sizes(inputs, outputs, {"pi": self.pi})
        steps = Quota(MAX_STEPS, "writing out the condition takes more than {limit} steps")
        return Interpreter(declarations, steps, lambda _: place)
