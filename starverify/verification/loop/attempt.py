"""Try to prove the requirements on a batch of pieces of the initial set."""

from time import monotonic

import numpy as np

from starverify.arithmetic import Matrix
from starverify.verification.loop.flowpipe import Flowpipe, Step, initial_sets
from starverify.verification.loop.system import System
from starverify.verification.loop.tube import Slices
from starverify.verification.loop.zonotopes import Mask


class Attempt:
    """After `run`, each piece `is_proved`, or else is proved before its time in `reached`.

    A piece that `needs_steps` has failed only between the times of the grid. For the others,
    `blame` says which state to split, or, in its last column, that the steps are too long.
    """

    def __init__(
        self,
        system: System,
        center: Matrix,
        radius: Matrix,
        level: int,
        cuts: int,
        slices: Slices | None,
    ) -> None:
        count, kept = center.shape
        self.is_proved, self.needs_steps = np.zeros((2, count), bool)
        self.reached, self.blame = np.zeros(count), np.zeros((count, kept + 1))
        self.tubes = slices.empty(count) if slices else np.zeros(0)
        self._system, self._slices, self._cuts = system, slices, cuts
        self._flowpipe = Flowpipe(
            system, initial_sets(system, center, radius), kept, level, cuts=cuts
        )
        self._alive = np.arange(count)

    def run(self, deadline: float) -> bool:
        """False if the time ran out."""
        flowpipe = self._flowpipe
        for step in flowpipe:
            if self._slices:
                self._slices.record(step, self.tubes, self._alive)
            at_end, throughout = self._check(step)
            self.needs_steps[self._alive[~throughout]] = True
            self.reached[self._alive[at_end & ~self.needs_steps[self._alive]]] = step.end
            if not at_end.all():
                failed = self._alive[~at_end]
                self.needs_steps[failed], self.blame[failed] = False, flowpipe.blame[~at_end]
                self._alive = self._alive[at_end]
                if not len(self._alive):
                    return True
                flowpipe.keep(at_end)
            if monotonic() > deadline:
                return False
        self.is_proved[self._alive] = ~self.needs_steps[self._alive]
        self.blame[self._alive] = flowpipe.blame
        return True

    def _check(self, step: Step) -> tuple[Mask, Mask]:
        """Whether each piece meets the requirements at the step's end, and throughout it."""
        at_end = np.asarray(np.isfinite(step.after.center).all(axis=1))
        throughout = at_end.copy()
        for requirement, graph in zip(self._system.requirements, self._system.margins, strict=True):
            if requirement.start <= step.end <= requirement.end:
                part = step if requirement.start <= step.start else step.at_end()
                bounds = part.bounds(graph)
                if self._cuts and not (requirement.margin(bounds.throughout[0]) > 0).all():
                    bounds = part.bounds(graph, self._cuts)
                throughout &= requirement.margin(bounds.throughout[0]) > 0
                fails = ~(requirement.margin(bounds.end[0]) > 0)
                self._flowpipe.blame[fails] += np.nan_to_num(bounds.blame[fails]).max(axis=2)
                at_end &= ~fails
        return at_end, throughout
