"""The volume of a polytope in few dimensions, from its vertices (the double description method).

A box is cut by one plane after another. Each plane is perturbed by a different tiny amount, so that
none passes through a vertex, even if rows repeat. Each vertex then lies on one facet for each
variable, and two vertices make an edge exactly if they share all their facets but one.
"""

from math import factorial

import cython
import numpy as np
from cython import Py_ssize_t as Index
from cython import double, p_const_double
from cython.cimports.cpython.bytearray import PyByteArray_AS_STRING, PyByteArray_Resize
from cython.cimports.libc.math import fabs, sqrt

# As a share of the row's size: far above rounding, and far below any volume of interest.
PERTURBATION = cython.declare(double, 1e-11)


class VertexPolytope:
    @staticmethod
    def box(lower: cython.const[double][::1], upper: cython.const[double][::1]) -> VertexPolytope:
        polytope = VertexPolytope()
        polytope.memory = bytearray()
        polytope.variables, polytope.facets = len(lower), 2 * len(lower)
        corner: Index
        for corner in range(1 << polytope.variables):
            vertex = polytope.add_vertex()
            vertex.signature = 0
            for j in range(polytope.variables):
                is_upper: cython.int = corner >> j & 1
                vertex.point[j] = upper[j] if is_upper else lower[j]
                vertex.facets[j] = 2 * j + is_upper
                vertex.signature ^= bit(vertex.facets[j])
        return polytope

    def cut(self, rows: cython.const[double][:, ::1]) -> VertexPolytope:
        """The part that meets these rows, each of which is its coefficients and its bound."""
        part = VertexPolytope()
        part.memory = bytearray(self.memory)
        part.vertices = cython.cast(cython.pointer[Vertex], PyByteArray_AS_STRING(part.memory))
        part.count, part.variables, part.facets = self.count, self.variables, self.facets
        for i in range(rows.shape[0]):
            part.keep_below(cython.address(rows[i, 0]))
        return part

    def volume(self) -> float:
        if not self.count:
            return 0.0
        return Triangulation(self).cones(0, self.count) / factorial(self.variables)

    def add_vertex(self) -> cython.pointer[Vertex]:
        self.count += 1
        needed: Index = self.count * cython.sizeof(Vertex)
        if needed > len(self.memory):
            PyByteArray_Resize(self.memory, 2 * needed)
            self.vertices = cython.cast(cython.pointer[Vertex], PyByteArray_AS_STRING(self.memory))
        return self.vertices + self.count - 1

    def keep_below(self, row: p_const_double) -> cython.int:
        variables, count = self.variables, self.count
        size: double = 0
        for j in range(variables):
            size += fabs(row[j])
        bound = row[variables] - PERTURBATION * size / sqrt(self.facets + 1)
        inside: Index = 0
        for k in range(count):
            moved: Vertex = self.vertices[k]
            moved.height = -bound
            for j in range(variables):
                moved.height += row[j] * moved.point[j]
            place = inside if moved.height <= 0 else k
            self.vertices[k] = self.vertices[place]
            self.vertices[place] = moved
            inside += moved.height <= 0
        if inside == count:
            return 0
        for outer in range(inside, count):
            for inner in range(inside):
                leaving = self.leaving_facet(self.vertices + inner, self.vertices + outer)
                if leaving < 0:
                    continue
                vertex = self.add_vertex()
                start, end = self.vertices + inner, self.vertices + outer
                share = start.height / (start.height - end.height)
                for j in range(variables):
                    vertex.point[j] = start.point[j] + share * (end.point[j] - start.point[j])
                for j in range(variables - 1):
                    vertex.facets[j] = start.facets[j + (j >= leaving)]
                vertex.facets[variables - 1] = self.facets
                vertex.signature = start.signature ^ bit(start.facets[leaving]) ^ bit(self.facets)
        for k in range(count, self.count):
            self.vertices[inside + k - count] = self.vertices[k]
        self.count -= count - inside
        self.facets += 1
        return 0

    def leaving_facet(
        self, start: cython.pointer[Vertex], end: cython.pointer[Vertex]
    ) -> cython.int:
        """The place of the one facet of `start` that `end` is not on, or -1 if they are no edge."""
        differences: uint64_t = start.signature ^ end.signature
        differences &= differences - 1
        if differences & (differences - 1):
            return -1
        leaving: cython.int = -1
        for j in range(self.variables):
            if not lies_on(end, start.facets[j], self.variables):
                if leaving >= 0:
                    return -1
                leaving = j
        return leaving


class Triangulation:
    """A face is the cones from its first vertex over those of its facets that miss the vertex."""

    def __init__(self, polytope: VertexPolytope) -> None:
        self.polytope = polytope
        self.faces = np.tile(np.arange(polytope.count, dtype=np.intp), (polytope.variables + 1, 1))
        self.seen = np.zeros((polytope.variables + 1, polytope.facets), np.intp)

    def cones(self, level: cython.int, count: Index) -> double:
        """The sum of the determinants of the simplices in the face at this level."""
        vertices, variables = self.polytope.vertices, self.polytope.variables
        face = cython.address(self.faces[level, 0])
        apex = vertices + face[0]
        height = self.height(level, apex) if level else 1.0
        if level == variables or height == 0:
            return height
        self.visits += 1
        visit = self.visits
        for j in range(variables):
            self.seen[level, apex.facets[j]] = visit
        total: double = 0
        for first in range(1, count):
            for j in range(variables):
                facet = vertices[face[first]].facets[j]
                if self.seen[level, facet] == visit:
                    continue
                self.seen[level, facet] = visit
                size: Index = 0
                for k in range(first, count):
                    self.faces[level + 1, size] = face[k]
                    size += lies_on(vertices + face[k], facet, variables)
                total += self.cones(level + 1, size)
        return height * total

    def height(self, level: cython.int, apex: cython.pointer[Vertex]) -> double:
        """How far the apex is from the plane of the apexes before it: a step of Gram-Schmidt."""
        variables = self.polytope.variables
        direction: cython.p_double = self.directions[level - 1]
        for j in range(variables):
            direction[j] = apex.point[j] - self.polytope.vertices.point[j]
        for earlier in range(level - 1):
            along = inner_product(direction, self.directions[earlier], variables)
            for j in range(variables):
                direction[j] -= along * self.directions[earlier][j]
        length = sqrt(inner_product(direction, direction, variables))
        for j in range(variables):
            direction[j] *= 1 / length
        return length


def bit(facet: cython.int) -> uint64_t:
    return cython.cast(uint64_t, 1) << facet % 64


def lies_on(
    vertex: cython.pointer[Vertex], facet: cython.int, variables: cython.int
) -> cython.bint:
    found: cython.bint = False
    for j in range(variables):
        found |= vertex.facets[j] == facet
    return found


def inner_product(left: p_const_double, right: p_const_double, size: cython.int) -> double:
    total: double = 0
    for j in range(size):
        total += left[j] * right[j]
    return total
