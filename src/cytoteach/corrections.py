"""Proofreading: a layer over what a model found."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from cytoteach.errors import CytoteachError
from cytoteach.objects import Body, Outline, common, shared_voxels
from cytoteach.stack import Box, Stack
from cytoteach.stored import Record


class Correction(Record):
    """In one stack, take objects away and put others in: to delete, add, split or merge."""

    action: Literal["correct"] = "correct"
    stack: str
    """The stack's fingerprint."""
    removed: tuple[Outline, ...] = ()
    kept: tuple[Outline, ...] = ()


def corrected(bodies: list[Body], stack: Stack, corrections: Sequence[Correction]) -> list[Body]:
    """`bodies` after those of the `corrections` that are about `stack`, in order of their labels.

    A removed outline takes away each body that lies mostly inside it, and one that matches it with an IoU
    over a third. A kept outline wins its voxels and replaces each body that it mostly covers. It takes the
    label of the vanished body that it shares most with, or else a new one.
    """
    layer = _Layer(bodies)
    for correction in corrections:
        if correction.stack == stack.fingerprint:
            outlines = correction.removed + correction.kept
            if any(np.any(np.add(each.start, each.shape) > stack.shape) for each in outlines):
                raise CytoteachError("The lesson is damaged: a corrected outline lies outside its stack.")
            layer.apply(correction)
    return [layer.bodies[label] for label in sorted(layer.bodies)]


class _Layer:
    """Bodies by label, with a grid over y and x that finds those near a box without a look at the rest."""

    _SQUARE = 64

    def __init__(self, bodies: list[Body]) -> None:
        self.bodies: dict[int, Body] = {}
        self._grid: dict[tuple[int, int], set[int]] = {}
        self._highest = 0
        for body in bodies:
            self._put(body)

    def apply(self, correction: Correction) -> None:
        gone: list[Body] = []
        for outline in correction.removed:
            mask = outline.mask
            for body in self._near(outline.box):
                shared = shared_voxels(outline.box, mask, body.box, body.mask)
                size = np.count_nonzero(body.mask)
                if 2 * shared > size or 4 * shared > size + np.count_nonzero(mask):
                    gone.append(self.bodies.pop(body.label))
        for outline in correction.kept:
            kept = outline.body(0)
            gone += self._make_room(kept)
            heirs = [
                (shared_voxels(kept.box, kept.mask, body.box, body.mask), -body.label)
                for body in gone
                if body.label not in self.bodies
            ]
            shared, negated = max(heirs, default=(0, 0))
            if tight := kept.with_mask(kept.mask):
                self._put(replace(tight, label=-negated if shared else self._highest + 1))

    def _make_room(self, kept: Body) -> list[Body]:
        """Take the voxels of `kept` from the others, and return those that give way altogether."""
        gone = []
        for body in self._near(kept.box):
            shared = shared_voxels(kept.box, kept.mask, body.box, body.mask)
            if not shared or not (both := common(kept.box, body.box)):
                continue
            size = np.count_nonzero(body.mask)
            rest = body.mask.copy()
            rest[both[1]] &= ~kept.mask[both[0]]
            if 2 * shared <= size and (trimmed := body.with_mask(rest)):
                self.bodies[body.label] = trimmed
            else:
                gone.append(self.bodies.pop(body.label))
        return gone

    def _put(self, body: Body) -> None:
        self.bodies[body.label] = body
        self._highest = max(self._highest, body.label)
        for square in self._squares(body.box):
            self._grid.setdefault(square, set()).add(body.label)

    def _near(self, box: Box) -> list[Body]:
        labels = {label for square in self._squares(box) for label in self._grid.get(square, ())}
        return [self.bodies[label] for label in sorted(labels) if label in self.bodies]

    def _squares(self, box: Box) -> list[tuple[int, int]]:
        rows, columns = (range(side.start // self._SQUARE, side.stop // self._SQUARE + 1) for side in box[1:])
        return [(row, column) for row in rows for column in columns]
