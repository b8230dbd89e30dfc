"""The part of a network that some objectives depend on, as lists of rows and tiles.

It leaves out the neurons that are always zero, and those outside the objectives' receptive fields.
"""

import cython
import numpy as np
from cython import Py_ssize_t as Index
from cython import bint, p_int, p_uchar
from cython import int as Int  # noqa: N812


class Plan:
    def __init__(self, tables, kinds, lines, polygons) -> None:
        self.arena, self.tables = Arena(), (tables, kinds, lines, polygons)
        self.starts, self.link_starts, self.links = tables.starts, tables.link_starts, tables.links
        self.targets = cython.cast(cython.pointer[Target], address_of(tables.targets))
        self.all_entries = cython.cast(cython.pointer[Entry], address_of(tables.entries))
        self.weights = cython.cast(cython.p_double, address_of(tables.weights))
        self.kinds = cython.cast(p_uchar, address_of(kinds))
        self.lines = cython.cast(cython.pointer[Line], address_of(lines))
        self.polygons = cython.cast(cython.pointer[Corner], address_of(polygons))
        self.stages, self.size, self.corners = len(self.starts) - 1, len(kinds), polygons.shape[1]
        arena, row_list = self.arena, (self.size + 1) * cython.sizeof(Int)
        self.rows = cython.cast(p_int, arena.allocate(row_list))
        self.scratch = cython.cast(p_int, arena.allocate(row_list))
        self.open_rows = cython.cast(p_int, arena.allocate(row_list))
        self.spans = cython.cast(p_int, arena.allocate(2 * self.stages * cython.sizeof(Int)))
        self.is_reached = cython.cast(p_uchar, arena.allocate(self.size))
        self.is_open = cython.cast(p_uchar, arena.allocate(self.size))
        self.steps = cython.cast(
            cython.pointer[Step], arena.allocate(self.stages * cython.sizeof(Step))
        )
        self.tiles = cython.cast(
            cython.pointer[Tile], arena.allocate(len(tables.targets) * cython.sizeof(Tile))
        )
        self.entries = cython.cast(
            cython.pointer[Entry], arena.allocate(tables.most_entries * cython.sizeof(Entry))
        )

    def focus(self, objectives: Int[::1], first_stage: Int) -> None:
        self.tile_count = self.entry_count = self.row_count = self.neurons = 0
        stage: Int
        link: Int
        row: Int
        for stage in range(self.stages):
            start, end = self.starts[stage], self.starts[stage + 1]
            self.spans[2 * stage], self.spans[2 * stage + 1] = end, start
            for i in range(len(objectives)):
                row = objectives[i]
                if start <= row < end:
                    self.is_reached[row] = self.is_open[row] = True
                    self.spans[2 * stage] = min(self.spans[2 * stage], row)
                    self.spans[2 * stage + 1] = max(self.spans[2 * stage + 1], row + 1)
        for stage in range(self.stages - 1, -1, -1):
            step = self.steps + stage
            count = self.list_rows(stage, stage < first_stage)
            first_link, last_link = self.link_starts[stage], self.link_starts[stage + 1]
            step.forward = self.tile_count
            for link in range(first_link, last_link if count else first_link):
                first_entry = self.entry_count
                self.add_tiles(
                    self.open_rows, count, self.targets + self.links[link, 1], self.kinds
                )
                self.reach(self.links[link, 0], first_entry)
            step.backward = self.tile_count
            for link in range(first_link, last_link if count else first_link):
                sources = self.list_reached(self.links[link, 0])
                self.add_tiles(
                    self.scratch, sources, self.targets + self.links[link, 2], self.is_open
                )
            step.last = self.tile_count
            for i in range(count):
                self.is_open[self.open_rows[i]] = False

    def unstable_rows(self):
        result = np.empty(self.neurons, np.intp)
        rows: Index[::1] = result
        for stage in range(self.stages):
            step = self.steps + stage
            for i in range(step.unstable, step.end):
                rows[step.neuron + i - step.unstable] = self.rows[i]
        return result

    def products(self) -> int:
        total: Index = 0
        for i in range(self.tile_count):
            total += self.tiles[i].height * (self.tiles[i].last - self.tiles[i].first)
        return total

    def list_rows(self, stage: Int, is_leaf: bint) -> Int:
        """Sort the stage's reached rows by kind. Returns how many are open: their sources count."""
        step, reached, kinds = self.steps + stage, self.scratch, self.kinds
        count = self.list_reached(stage)
        opened: Int = 0
        for i in range(count):
            row = reached[i]
            self.is_reached[row] = False
            self.is_open[row] |= kinds[row] > FLAT and not is_leaf
            self.open_rows[opened] = row
            opened += self.is_open[row]
        step.leaves = self.row_count
        step.linear = self.list_kinds(count, DEAD, UNSTABLE if is_leaf else FLAT)
        step.unstable = self.list_kinds(0 if is_leaf else count, LINEAR, LINEAR)
        step.end = self.list_kinds(0 if is_leaf else count, RELU, UNSTABLE)
        step.neuron = self.neurons
        self.neurons += step.end - step.unstable
        return opened

    def list_reached(self, stage: Int) -> Int:
        """Put the stage's reached rows in `scratch`, and return how many they are."""
        scratch, is_reached = self.scratch, self.is_reached
        count: Int = 0
        for row in range(self.spans[2 * stage], self.spans[2 * stage + 1]):
            scratch[count] = row
            count += is_reached[row]
        return count

    def list_kinds(self, count: Int, first: Int, last: Int) -> Int:
        """Append the rows in `scratch` that are of these kinds, and return the list's new end."""
        scratch, rows, kinds = self.scratch, self.rows, self.kinds
        end: Int = self.row_count
        for i in range(count):
            rows[end] = scratch[i]
            end += cython.cast(cython.uint, kinds[scratch[i]] - first) <= cython.cast(
                cython.uint, last - first
            )
        self.row_count = end
        return end

    def add_tiles(
        self, rows: p_int, count: Int, targets: cython.pointer[Target], keep: p_uchar
    ) -> None:
        """Tiles for these rows, over the entries whose row is kept. Equal lists are shared."""
        entries, all_entries = self.entries, self.all_entries
        start: Int = 0
        while start < count:
            target, end = targets[rows[start]], start + 1
            while (
                end < count
                and targets[rows[end]].first == target.first
                and targets[rows[end]].last == target.last
            ):
                end += 1
            first: Int = self.entry_count
            last: Int = first
            for i in range(target.first, target.last):
                entries[last] = all_entries[i]
                last += min(keep[all_entries[i].row], 1)
            self.entry_count = last
            # Tiles of even height, since a short one cannot keep the multipliers busy.
            tiles: Int = (end - start + TALLEST - 1) // TALLEST if last > first else 0
            for left in range(tiles, 0, -1):
                tile = self.tiles + self.tile_count
                self.tile_count += 1
                tile.height, tile.first, tile.last = (end - start) // left, first, last
                for j in range(tile.height):
                    tile.targets[j].row = rows[start + j]
                    tile.targets[j].offset = targets[rows[start + j]].offset
                start += tile.height
            start = end

    def reach(self, stage: Int, first_entry: Int) -> None:
        """Mark the rows of the newest entries, which lie in this stage."""
        low, high = self.spans[2 * stage], self.spans[2 * stage + 1]
        entries, is_reached = self.entries, self.is_reached
        for i in range(first_entry, self.entry_count):
            row = entries[i].row
            is_reached[row] = True
            low, high = min(low, row), max(high, row + 1)
        self.spans[2 * stage], self.spans[2 * stage + 1] = low, high


def address_of(array) -> cython.p_void:
    if not array.flags.c_contiguous:
        raise ValueError("the kernel takes only contiguous arrays")
    return cython.cast(cython.p_void, cython.cast(cython.size_t, array.ctypes.data))
