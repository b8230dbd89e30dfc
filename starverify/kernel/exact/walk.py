"""The exact star method, as a depth-first walk over the network's linear regions.

A node packs into bytes: the first and last layer that it holds, its share of the whole, a pending
split, those layers' ranges, and the input polytope. The walk has no other state, so the stars do
not depend on which process resumes it.

Within one `run` a node holds only its own layer: depth first, the earlier ones stay as they are
until it is resumed.
"""

import cython
from cython import Py_ssize_t as Index
from cython import double, p_const_double, p_double
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.cpython.time import monotonic
from cython.cimports.libc.math import INFINITY, NAN, isnan
from cython.cimports.libc.string import memcmp

# A range that passes a breakpoint by less than this share of the form's size is the LP's noise.
# It goes into the error and is not split, so that repeated neurons do not split again.
OVERLAP = cython.declare(double, 1e-10)

HEADER = cython.declare(Index, 5)


class Walk:
    """The last of `layers` holds the margins of the unsafe set, and the one before the outputs."""

    def __init__(self, forms: AffineForms, unsafe: UnsafeSet, prefilter: bool) -> None:
        self.arena = Arena()
        self.forms = forms
        self.backsubstitution = ErrorBacksubstitution(forms)
        self.unsafe = unsafe
        self.prefilter = prefilter
        self.polytope = InputPolytope(forms.variables)
        self.last = len(forms.layers) - 1
        self.ready = 1
        self.suspects = Buffer()
        self.undecided = self.arena.indices(forms.stride)
        self.form = self.arena.doubles(forms.variables)

    def root(self, matrix, bound, lower, upper, share: double) -> bytes:
        """The node of all the inputs whose variables meet this predicate."""
        self.polytope.assign(matrix, bound, lower, upper)
        self.index, self.share, self.split_neuron = 0, share, -1
        return self.save()

    def run(self, nodes: list, until: double, deadline: double, pause: Pause) -> cython.bint:
        """Process the stack `nodes`, leaving on it what is unfinished. True if it paused."""
        self.polytope.simplex.deadline = deadline
        is_paused: cython.bint = False
        while nodes and not is_paused:
            self.load(nodes.pop())
            step = self.descend(nodes, until)
            now = monotonic()
            if step != Step.SPLIT:
                self.settled += self.share
            if step == Step.SETTLED:
                self.stars += 1
                suspect = self.is_suspect()
                self.check_seconds += monotonic() - now
                is_paused = pause == Pause.AT_STAR or (suspect and pause == Pause.AT_SUSPECT)
            if now > until:
                break
        self.complete(nodes)
        return is_paused

    def collect(self, nodes: list, until: double, deadline: double, most: Index) -> tuple:
        """As `run`, but keep the stars, and stop too once they take up `most` numbers.

        Returns their outputs' forms, boxes, counts of rows and rows, as `Predicates` takes them.
        """
        outputs: Layer = self.forms.layers[self.last - 1]
        simplex, variables = self.polytope.simplex, self.polytope.variables
        # No property says which stars need tight errors, so all of them get those.
        self.always_tightens = self.backsubstitution.has_run_noise
        forms, boxes, counts, rows = Buffer(), Buffer(), Buffer(), Buffer()
        while self.run(nodes, until, deadline, Pause.AT_STAR):
            self.forms.read_activated(outputs, forms.grow(outputs.width * (variables + 2)))
            boxes.add(simplex.lower, variables)
            boxes.add(simplex.upper, variables)
            counts.push(simplex.rows)
            for i in range(simplex.rows):
                rows.add(simplex.matrix + i * simplex.stride, variables)
                rows.push(simplex.upper[variables + i])
            if forms.size + boxes.size + rows.size >= most or monotonic() > until:
                break
        return forms.array(), boxes.array(), counts.array(), rows.array()

    def descend(self, nodes: list, until: double) -> Step:
        """Follow one child of each split down to a star, unless time runs out first."""
        layer: Layer = self.forms.layers[self.index]
        self.list_undecided(layer)
        while True:
            step = self.settle(layer)
            if step == Step.SPLIT:
                self.share /= 2
                nodes.append(self.save())
                self.keep_side(1)
                if monotonic() > until:
                    nodes.append(self.save())
                    return step
            elif step == Step.EMPTY or self.index == self.last - 1:
                return step
            else:
                self.index += 1
                self.enter(self.index)
                layer = self.forms.layers[self.index]
                self.bound_over_box(layer)
                self.list_undecided(layer)

    def settle(self, layer: Layer) -> Step:
        """Put each neuron of the layer on one piece, or choose one that has to be split."""
        self.drop_decided(layer)
        # Shrinking costs about one LP a variable, and can spare one for each undecided neuron.
        is_worth_it: cython.bint = self.undecided_count > self.polytope.variables
        if self.prefilter and is_worth_it and self.polytope.simplex.rows:
            if not self.polytope.shrink():
                return Step.EMPTY
            self.bound_over_box(layer)
            self.drop_decided(layer)
        step = Step.SETTLED
        best = -INFINITY
        for k in range(self.undecided_count):
            neuron = self.undecided[k]
            balance = self.tighten(layer, neuron)
            if self.forms.low[neuron] == INFINITY or self.forms.high[neuron] == -INFINITY:
                return Step.EMPTY
            if balance > best:
                step, best = Step.SPLIT, balance
                self.split_neuron, self.split_point = neuron, self.crossed(layer, neuron)
        return step

    def bound_over_box(self, layer: Layer) -> None:
        if self.prefilter and layer.breakpoint_count:
            simplex = self.polytope.simplex
            self.forms.bound_over_box(layer, simplex.lower, simplex.upper)

    def list_undecided(self, layer: Layer) -> None:
        """A first, rough list: the neurons that are not beyond the outermost breakpoints."""
        count: Index = 0
        if layer.breakpoint_count:
            first, last = layer.breakpoints[0], layer.breakpoints[layer.breakpoint_count - 1]
            low, high, undecided = self.forms.low, self.forms.high, self.undecided
            for neuron in range(layer.first, layer.first + layer.width):
                undecided[count] = neuron
                count += min(last - low[neuron], high[neuron] - first) > 0
        self.undecided_count = count

    def drop_decided(self, layer: Layer) -> None:
        count: Index = 0
        for k in range(self.undecided_count):
            neuron = self.undecided[count] = self.undecided[k]
            count += not isnan(self.crossed(layer, neuron))
        self.undecided_count = count

    def overlap(self, neuron: Index) -> double:
        """The rounding of a run is far larger than the LP's noise, and spares no split."""
        noise, error = OVERLAP * self.forms.size[neuron], self.forms.error[neuron]
        return noise + (min(error, noise) if self.backsubstitution.has_run_noise else error)

    def crossed(self, layer: Layer, neuron: Index) -> double:
        """A breakpoint that the neuron's range passes by more than rounding, or NaN."""
        overlap = self.overlap(neuron)
        found: double = NAN
        for b in range(layer.breakpoint_count):
            point = layer.breakpoints[b]
            if min(point - self.forms.low[neuron], self.forms.high[neuron] - point) > overlap:
                found = point
        return found

    def tighten(self, layer: Layer, neuron: Index) -> double:
        """Solve for each side of a breakpoint on which no point is known.

        Returns how evenly the breakpoint divides the points, or minus infinity if none is crossed.
        """
        forms, polytope = self.forms, self.polytope
        center, error = forms.center[neuron], forms.error[neuron]
        overlap = self.overlap(neuron)
        while not isnan(point := self.crossed(layer, neuron)):
            offset = point - center
            forms.read(neuron, 1, self.form)
            polytope.evaluate(self.form)
            below, above = offset - polytope.least, polytope.most - offset
            if below <= overlap:
                least = center + polytope.minimize(self.form, offset + error)
                forms.low[neuron] = max(forms.low[neuron], least)
            if above <= overlap and self.crossed(layer, neuron) == point:
                forms.read(neuron, -1, self.form)
                most = center - polytope.minimize(self.form, error - offset)
                forms.high[neuron] = min(forms.high[neuron], most)
            if self.crossed(layer, neuron) == point:
                return max(min(below, above), 0.0) / (max(max(below, above), 0.0) + overlap)
        return -INFINITY

    def keep_side(self, sign: double) -> cython.int:
        """Make the chosen split, keeping the part below the breakpoint (1) or above it (-1)."""
        neuron, point = self.split_neuron, self.split_point
        (self.forms.high if sign > 0 else self.forms.low)[neuron] = point
        self.forms.read(neuron, sign, self.form)
        self.split_neuron = -1
        return self.polytope.cut(self.form, sign * (point - self.forms.center[neuron]))

    def is_suspect(self) -> cython.bint:
        """Whether the finished star may meet the unsafe set. Keeps the deepest points."""
        forms, unsafe, predicate = self.forms, self.unsafe, self.polytope.simplex
        layer: Layer = forms.layers[self.last]
        forms.activate(self.last - 1)
        forms.propagate(self.last)
        if self.prefilter:
            forms.bound_over_box(layer, predicate.lower, predicate.upper)
        # The errors of the margins are tightened first, and only then those of every layer.
        suspect: cython.bint = False
        effort: Index = 0 if self.backsubstitution.has_run_noise else 2
        for alternative in range(unsafe.count):
            depth = unsafe.depth_in(alternative, forms, layer, predicate)
            while depth <= 0 and effort < 2 and self.is_within_error(layer, depth):
                for index in range(1 if effort else self.last, self.last + 1):
                    forms.activate(index - 1)
                    self.backsubstitution.tighten(index)
                depth, effort = unsafe.depth_in(alternative, forms, layer, predicate), effort + 1
            if depth > 0:
                continue
            suspect = True
            self.suspects.push(depth)
            self.suspects.add(unsafe.simplex.point, forms.variables)
            self.suspects.add(predicate.lower, forms.variables)
            self.suspects.add(predicate.upper, forms.variables)
        return suspect

    def is_within_error(self, layer: Layer, depth: double) -> cython.bint:
        """Whether smaller errors in these margins might lift this depth above zero."""
        error, size = self.forms.error, self.forms.size
        for margin in range(layer.first, layer.first + layer.width):
            if depth * (size[margin] + error[margin]) + error[margin] >= 0:
                return True
        return False

    def save(self) -> bytes:
        """A short node, with the ranges of the current layer alone."""
        layer: Layer = self.forms.layers[self.index]
        size = HEADER + 2 * (layer.end - layer.first) + self.polytope.saved_size()
        node = PyBytes_FromStringAndSize(cython.NULL, size * cython.sizeof(double))
        target = cython.cast(p_double, PyBytes_AS_STRING(node))
        target[0], target[1], target[2] = self.index, self.index, self.share
        target[3], target[4] = self.split_neuron, self.split_point
        self.polytope.save(self.save_ranges(layer, target + HEADER))
        return node

    def save_ranges(self, layer: Layer, target: p_double) -> p_double:
        width = layer.end - layer.first
        copy(target, self.forms.low + layer.first, width)
        copy(target + width, self.forms.high + layer.first, width)
        return target + 2 * width

    def complete(self, nodes: list) -> cython.int:
        """Give the short nodes, which are on top of the stack, the ranges of the earlier layers."""
        for k in range(len(nodes) - 1, -1, -1):
            short: bytes = nodes[k]
            source = cython.cast(p_const_double, PyBytes_AS_STRING(short))
            if not (missing := cython.cast(Index, source[0])):
                break
            size: Index = len(short) // cython.sizeof(double)
            more = 2 * cython.cast(Layer, self.forms.layers[missing]).first
            nodes[k] = node = PyBytes_FromStringAndSize(
                cython.NULL, (size + more) * cython.sizeof(double)
            )
            target = cython.cast(p_double, PyBytes_AS_STRING(node))
            copy(target, source, HEADER)
            target[0], target = 0, target + HEADER
            for index in range(missing):
                target = self.save_ranges(self.forms.layers[index], target)
            copy(target, source + HEADER, size - HEADER)
        return 0

    def load(self, node: bytes) -> cython.int:
        """Restore a node, recomputing the forms from the first layer at which it differs."""
        forms = self.forms
        source = cython.cast(p_const_double, PyBytes_AS_STRING(node))
        first_saved, self.index = cython.cast(Index, source[0]), cython.cast(Index, source[1])
        self.share, self.split_point = source[2], source[4]
        self.split_neuron = cython.cast(Index, source[3])
        source += HEADER
        for index in range(first_saved, self.index + 1):
            layer: Layer = forms.layers[index]
            width = layer.end - layer.first
            low, high, size = source, source + width, width * cython.sizeof(double)
            source += 2 * width
            if (
                index < min(self.index, self.ready - 1)
                and memcmp(forms.low + layer.first, low, size) == 0
                and memcmp(forms.high + layer.first, high, size) == 0
            ):
                continue
            copy(forms.low + layer.first, low, width)
            copy(forms.high + layer.first, high, width)
            self.ready = index + 1
            if index < self.index:
                self.enter(index + 1)
        self.polytope.load(source)
        return self.keep_side(-1) if self.split_neuron >= 0 else 0

    def enter(self, index: Index) -> None:
        self.forms.activate(index - 1)
        self.forms.propagate(index)
        if self.always_tightens or self.backsubstitution.has_grown(index):
            self.backsubstitution.tighten(index)
        self.ready = index + 1

    def take_tally(self) -> tuple:
        """The counts since the last call, and the depth, deepest point and box of each suspect."""
        tally = (
            self.stars,
            self.polytope.simplex.solves + self.unsafe.simplex.solves,
            self.settled,
            self.check_seconds,
            self.suspects.array().reshape(-1, 1 + 3 * self.forms.variables),
        )
        self.stars = self.polytope.simplex.solves = self.unsafe.simplex.solves = 0
        self.settled = self.check_seconds = 0
        self.suspects = Buffer()
        return tally
