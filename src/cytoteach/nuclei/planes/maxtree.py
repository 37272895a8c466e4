"""The max-tree of a plane: every connected component at every threshold, once."""

import numpy as np
from numpy.typing import NDArray

from cytoteach.kernels import kernel

Indices = NDArray[np.int32]


@kernel
def max_tree(plane: NDArray[np.uint8]) -> tuple[Indices, Indices, NDArray[np.uint8]]:
    """The 4-connected components of ``plane > t`` for all t from 0, by union-find (Berger et al. 2007).

    Returns
    -------
    node_of : (Y * X,) array
        The smallest component that holds each pixel; -1 where the plane is 0.
    parent : (n,) array
        The next larger component, which comes earlier; -1 if there is none.
    level : (n,) array
        The lowest value in each component.
    """
    height, width = plane.shape
    values = plane.ravel()
    rising = _rising(values)
    above = np.empty(len(values), np.int32)
    leader = np.full(len(values), -1, np.int32)
    for pixel in rising[::-1]:
        above[pixel] = leader[pixel] = pixel
        y, x = divmod(pixel, width)
        for inside, step in ((x > 0, -1), (x < width - 1, 1), (y > 0, -width), (y < height - 1, width)):
            near = pixel + step
            if inside and leader[near] >= 0:
                while leader[near] != near:
                    leader[near] = leader[leader[near]]
                    near = leader[near]
                above[near] = leader[near] = pixel

    node_of = np.full(len(values), -1, np.int32)
    parent, level = np.empty(len(rising), np.int32), np.empty(len(rising), np.uint8)
    count = 0
    for pixel in rising:
        if above[pixel] != pixel and values[above[pixel]] == values[pixel]:
            node_of[pixel] = node_of[above[pixel]]
        else:
            parent[count], level[count] = node_of[above[pixel]], values[pixel]
            node_of[pixel] = count
            count += 1
    return node_of, parent[:count], level[:count]


@kernel
def _rising(values: NDArray[np.uint8]) -> Indices:
    """The places of the values above 0, from low to high, by counting."""
    starts = np.zeros(257, np.int32)
    for value in values:
        starts[value + 1] += value > 0
    for value in range(256):
        starts[value + 1] += starts[value]
    order = np.empty(starts[256], np.int32)
    for place in range(len(values)):
        if values[place]:
            order[starts[values[place]]] = place
            starts[values[place]] += 1
    return order


@kernel
def runs(node_of: Indices, parent: Indices) -> tuple[Indices, Indices, Indices]:
    """Order the pixels so that component i is ``pixels[start[i] : start[i] + area[i]]``."""
    area = np.zeros(len(parent), np.int32)
    for node in node_of:
        if node >= 0:
            area[node] += 1
    for node in range(len(parent) - 1, -1, -1):
        if parent[node] >= 0:
            area[parent[node]] += area[node]
    start, free = np.empty(len(parent), np.int32), np.empty(len(parent), np.int32)
    total = 0
    for node in range(len(parent)):
        if parent[node] < 0:
            start[node] = total
            total += area[node]
        else:
            start[node] = free[parent[node]]
            free[parent[node]] += area[node]
        free[node] = start[node]
    pixels = np.empty(total, np.int32)
    for pixel in range(len(node_of)):
        if node_of[pixel] >= 0:
            pixels[free[node_of[pixel]]] = pixel
            free[node_of[pixel]] += 1
    return pixels, start, area
