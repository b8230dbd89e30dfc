"""The approximate star method with the zonotope pre-filter, written plainly on highspy.

This is the yardstick for `-m approx`: one process, and one warm model for a star, in which only
the objective changes between solves. It trusts the solver and ignores rounding, so it is no
verifier. It takes a chain of dense ReLU layers, a box, and one conjunction over the outputs.
"""

import json
from pathlib import Path

import click
import highspy
import numpy as np

from starverify.arithmetic import Matrix, Vector
from starverify.formats.onnx import read_onnx
from starverify.formats.vnnlib import read_vnnlib
from starverify.graph.network import Network
from starverify.graph.passes.lower import to_layers
from starverify.graph.property import Property


class Zonotope:
    """`center + generators @ e` for every e in [-1, 1]^n."""

    def __init__(self, lower: Vector, upper: Vector) -> None:
        self.center = (upper + lower) / 2
        self.generators = np.diag((upper - lower) / 2)

    def affine(self, weights: Matrix, bias: Vector) -> None:
        self.center, self.generators = weights @ self.center + bias, weights @ self.generators

    def bounds(self) -> tuple[Vector, Vector]:
        radius = np.abs(self.generators).sum(axis=1)
        return self.center - radius, self.center + radius

    def relu(self, lower: Vector, upper: Vector) -> None:
        unstable = (lower < 0) & (upper > 0)
        slope = np.divide(upper, upper - lower, out=1.0 * (upper > 0), where=unstable)
        half_gap = np.where(unstable, -slope * lower / 2, 0)
        self.center = slope * self.center + half_gap
        self.generators = np.hstack(
            [slope[:, np.newaxis] * self.generators, np.diag(half_gap)[:, unstable]]
        )


class Star:
    """`center + basis @ a` for every a that the model allows."""

    def __init__(self, lower: Vector, upper: Vector) -> None:
        self.center = np.zeros(len(lower))
        self.basis = np.eye(len(lower))
        self._model = highspy.Highs()
        self._model.setOptionValue("output_flag", False)
        self._model.setOptionValue("presolve", "off")
        self._model.addVars(len(lower), lower, upper)

    def affine(self, weights: Matrix, bias: Vector) -> None:
        self.center, self.basis = weights @ self.center + bias, weights @ self.basis

    def tighten(self, lower: Vector, upper: Vector) -> None:
        """Replace the bounds that leave a neuron's sign open by the star's own."""
        for neuron in np.flatnonzero((lower < 0) & (upper > 0)):
            upper[neuron] = self.center[neuron] - self._minimum(-self.basis[neuron])
            if upper[neuron] > 0:
                lower[neuron] = self.center[neuron] + self._minimum(self.basis[neuron])

    def relu(self, lower: Vector, upper: Vector) -> None:
        """Give each unstable neuron a variable, in the triangle around the ReLU's graph."""
        unstable = (lower < 0) & (upper > 0)
        low, high = lower[unstable], upper[unstable]
        center, basis = self.center[unstable], self.basis[unstable]
        slope = high / (high - low)
        identity = np.eye(len(low))
        self._model.addVars(len(low), np.zeros(len(low)), high)
        self._add_rows(np.hstack([basis, -identity]), -center)
        self._add_rows(np.hstack([-slope[:, np.newaxis] * basis, identity]), slope * (center - low))
        active = lower >= 0
        self.center = self.center * active
        self.basis = np.hstack(
            [self.basis * active[:, np.newaxis], np.eye(len(lower))[:, unstable]]
        )

    def meets(self, normals: Matrix, bounds: Vector) -> bool:
        """Cut the star by `normals @ y <= bounds`, and tell whether anything may be left."""
        self._add_rows(normals @ self.basis, bounds - normals @ self.center)
        self._model.run()
        return self._model.getModelStatus() != highspy.HighsModelStatus.kInfeasible

    def _minimum(self, objective: Vector) -> float:
        self._model.changeColsCost(len(objective), np.arange(len(objective)), objective)
        self._model.run()
        return self._model.getObjectiveValue()

    def _add_rows(self, rows: Matrix, bounds: Vector) -> None:
        for row, bound in zip(rows, bounds, strict=True):
            columns = np.flatnonzero(row)
            self._model.addRow(-highspy.kHighsInf, bound, len(columns), columns, row[columns])


def proves(network: Network, prop: Property) -> bool:
    (case,) = prop.cases
    (unsafe,) = case.alternatives
    box = np.array([case.region.lower, case.region.upper], dtype=float)
    star, zonotope = Star(*box), Zonotope(*box)
    for layer in to_layers(network.graph).layers:
        (weights,) = layer.weights.values()
        star.affine(weights, layer.bias)
        zonotope.affine(weights, layer.bias)
        if not layer.activation.is_identity:
            lower, upper = zonotope.bounds()
            star.tighten(lower, upper)
            star.relu(lower, upper)
            zonotope.relu(lower, upper)
    normals = np.zeros((len(unsafe), network.output_size))
    for normal, constraint in zip(normals, unsafe, strict=True):
        for output, factor in constraint.outputs:
            normal[output] = factor
    return not star.meets(normals, np.array([float(constraint.bound) for constraint in unsafe]))


@click.command()
@click.argument("networks", nargs=-1, required=True, type=Path)
@click.option("-p", "--property", "properties", multiple=True, required=True, type=Path)
def main(networks: tuple[Path, ...], properties: tuple[Path, ...]) -> None:
    """Print a JSON line for each of NETWORKS with each property, like `starverify table --json`."""
    props = {path: read_vnnlib(path) for path in properties}
    for network_path in networks:
        network = read_onnx(network_path)
        for path, prop in props.items():
            verdict = "SAFE" if proves(network, prop) else "UNKNOWN"
            row = {"network": str(network_path), "property": str(path), "verdict": verdict}
            click.echo(json.dumps(row))


if __name__ == "__main__":
    main()
