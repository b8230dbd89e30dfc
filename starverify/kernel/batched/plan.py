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
        arena, row_list = self.arena, self.size * cython.sizeof(Int)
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
                source, sources = self.links[link, 0], cython.cast(Int, 0)
                for row in range(self.spans[2 * source], self.spans[2 * source + 1]):
                    self.scratch[sources] = row
                    sources += self.is_reached[row]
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
        step, row, count = self.steps + stage, cython.declare(Int), cython.declare(Int, 0)
        reached: Int = 0
        for row in range(self.spans[2 * stage], self.spans[2 * stage + 1]):
            self.scratch[reached] = row
            reached += self.is_reached[row]
            self.is_reached[row] = False
        step.leaves = self.row_count
        for i in range(reached):
            row = self.scratch[i]
            if is_leaf or self.kinds[row] <= FLAT:
                self.rows[self.row_count] = row
                self.row_count += 1
            else:
                self.is_open[row] = True
            self.open_rows[count] = row
            count += self.is_open[row]
        step.linear = self.row_count
        for i in range(0 if is_leaf else reached):
            if self.kinds[self.scratch[i]] == LINEAR:
                self.rows[self.row_count] = self.scratch[i]
                self.row_count += 1
        step.unstable, step.neuron = self.row_count, self.neurons
        for i in range(0 if is_leaf else reached):
            if self.kinds[self.scratch[i]] > LINEAR:
                self.rows[self.row_count] = self.scratch[i]
                self.row_count += 1
        step.end = self.row_count
        self.neurons += step.end - step.unstable
        return count

    def add_tiles(
        self, rows: p_int, count: Int, targets: cython.pointer[Target], keep: p_uchar
    ) -> None:
        """Tiles for these rows, over the entries whose row is kept. Equal lists are shared."""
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
                entry = self.all_entries[i]
                self.entries[last] = entry
                last += 1 if keep[entry.row] else 0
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
        for i in range(first_entry, self.entry_count):
            row = self.entries[i].row
            self.is_reached[row] = True
            low, high = min(low, row), max(high, row + 1)
        self.spans[2 * stage], self.spans[2 * stage + 1] = low, high


def address_of(array) -> cython.p_void:
    if not array.flags.c_contiguous:
        raise ValueError("the kernel takes only contiguous arrays")
    return cython.cast(cython.p_void, cython.cast(cython.size_t, array.ctypes.data))
