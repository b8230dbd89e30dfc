"""Einsum, as the product of its operands over all the indices, and then a sum."""

import math
import re
from collections import Counter
from functools import reduce
from string import ascii_letters

import numpy as np

from starverify.formats.onnx.node import Node, Operator
from starverify.formats.onnx.protos import AttributeProto
from starverify.graph.building.builder import Array, Tensor
from starverify.graph.building.tensors import rearranged, row_sums
from starverify.graph.composites.product import product
from starverify.graph.limits import ModelError

_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")


def _einsum(node: Node) -> Tensor:
    operands = node.inputs()
    equation = (node.attribute("equation", AttributeProto.STRING) or b"").decode(errors="replace")
    terms, result = _spelled_out(equation.replace(" ", ""), [each.ndim for each in operands])
    order = "".join(dict.fromkeys(result + "".join(terms)))

    def aligned(operand: Tensor, term: str) -> Tensor:
        def align(array: Array) -> Array:
            own = np.einsum(f"{term}->{''.join(index for index in order if index in term)}", array)
            return np.expand_dims(own, [k for k, index in enumerate(order) if index not in term])

        return rearranged(operand, align)

    whole = reduce(product, map(aligned, operands, terms))
    shape = whole.shape[: len(result)]
    if len(order) == len(result):
        return whole
    return row_sums(whole.reshape((*shape, math.prod(whole.shape[len(shape) :])))).reshape(shape)


def _spelled_out(equation: str, ranks: list[int]) -> tuple[list[str], str]:
    """The indices of each operand and of the result, with letters for each ellipsis."""
    left, arrow, result = equation.partition("->")
    misfit = ModelError(f"the equation {equation!r} does not fit inputs of the ranks {ranks}")
    terms = left.split(",")
    if len(terms) != len(ranks) or not all(map(_TERM.fullmatch, [*terms, result])):
        raise misfit
    hidden = [rank - len(term.replace(".", "")) for term, rank in zip(terms, ranks, strict=True)]
    spare = "".join(letter for letter in ascii_letters if letter not in equation)[: max(hidden)]
    if not arrow:
        counts = Counter(filter(str.isalpha, left))
        result = "..." + "".join(sorted(index for index in counts if counts[index] == 1))
    terms = [t.replace("...", spare[len(spare) - n :]) for t, n in zip(terms, hidden, strict=True)]
    result = result.replace("...", spare)
    is_distinct = len(set(result)) == len(result)
    if list(map(len, terms)) != ranks or not (is_distinct and set(result) <= set("".join(terms))):
        raise misfit
    return terms, result


OPERATORS: dict[str, Operator] = {"Einsum": _einsum}
