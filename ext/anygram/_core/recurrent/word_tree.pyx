"""A binary tree over the symbols: growing one by 2-means, and listing its paths.

Mnih and Hinton (2009) grow theirs by the same recursive halving.
With n nodes, children[node, side] is a later node, or n plus the number of a leaf.
"""

from libc.math cimport fabs
from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport qsort

import numpy as np

from anygram._core.lanes cimport GROUP
from anygram._core.recurrent.layout cimport MAX_DEPTH
from anygram._core.rng cimport Rng, seeded, uniform


cdef enum:
    ROUNDS = 8  # of 2-means
    MAX_COLUMNS = 256
    SAMPLE = 8192  # about the most points that place the two means

cdef double LEAST_SIDE = 0.25  # of a node's weight, which keeps paths short

cdef struct Point:
    float side  # how far it lies toward the second mean
    float weight
    float mass
    uint32_t symbol

cdef struct Branch:  # a node or a leaf, with the points below it
    uint32_t first
    uint32_t stop
    uint32_t depth
    uint32_t slot  # of `children` that leads here


cdef int by_side(const void* left, const void* right) noexcept nogil:
    cdef const Point* a = <const Point*>left
    cdef const Point* b = <const Point*>right
    if a.side != b.side:
        return 1 if a.side > b.side else -1
    return 1 if a.symbol > b.symbol else -1


cdef inline float side_of(
    const float* profile, const float* normal, float offset, Py_ssize_t columns
) noexcept nogil:
    cdef float[8] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t block, k
    for block in range(columns // 8):
        for k in range(8):
            sums[k] += profile[8 * block + k] * normal[8 * block + k]
    for k in range(columns - columns % 8, columns):
        offset -= profile[k] * normal[k]
    for k in range(4):
        sums[k] += sums[k + 4]
    return (sums[0] + sums[2]) + (sums[1] + sums[3]) - offset


cdef void two_means(
    const float[:, ::1] profiles, Point* points, Py_ssize_t count, Rng* rng
) noexcept nogil:
    """Sets each point's side, starting from a random halving."""
    cdef float sums[2][MAX_COLUMNS]
    cdef float normal[MAX_COLUMNS]
    cdef float weights[2]
    cdef float offset = 0, low, high, weight
    cdef Py_ssize_t columns = profiles.shape[1], stride = count // SAMPLE + 1, i, k, turn
    cdef const float* profile
    cdef int side
    for turn in range(ROUNDS):
        for side in range(2):
            weights[side] = 1e-20
            for k in range(columns):
                sums[side][k] = 0
        i = 0
        while i < count:
            profile = &profiles[points[i].symbol, 0]
            if turn:
                side = side_of(profile, normal, offset, columns) > 0
            else:
                side = i > 0 if i <= stride else uniform(rng) < 0.5
            weight = points[i].weight
            weights[side] += weight
            for k in range(columns):
                sums[side][k] += weight * profile[k]
            i += stride
        offset = 0
        for k in range(columns):
            low, high = sums[0][k] / weights[0], sums[1][k] / weights[1]
            normal[k] = high - low
            offset += normal[k] * (high + low) / 2
    for i in range(count):
        points[i].side = side_of(&profiles[points[i].symbol, 0], normal, offset, columns)


cdef Py_ssize_t divide(Point* points, Py_ssize_t count, double mass, double least) noexcept nogil:
    """Puts the first side's points first and returns how many they are, or 0 if the points' mass
    cannot be cut so that each side has `least`."""
    cdef Py_ssize_t i, cut = 0
    cdef double total = 0, weight = 0, first_mass = 0
    for i in range(count):
        total += points[i].weight
        if points[i].side <= 0:
            weight, first_mass = weight + points[i].weight, first_mass + points[i].mass
            points[cut], points[i] = points[i], points[cut]
            cut += 1
    if LEAST_SIDE < weight / total < 1 - LEAST_SIDE and least <= first_mass <= mass - least:
        return cut
    qsort(points, count, sizeof(Point), by_side)
    cdef double wanted = total * max(LEAST_SIDE, min(weight / total, 1 - LEAST_SIDE)), miss = total
    cut, weight, first_mass = 0, 0, 0
    for i in range(count - 1):
        weight, first_mass = weight + points[i].weight, first_mass + points[i].mass
        if least <= first_mass <= mass - least and fabs(weight - wanted) < miss:
            cut, miss = i + 1, fabs(weight - wanted)
    return cut


def grow(
    const float[:, ::1] profiles, const float[::1] weights, const float[::1] masses, double least,
    uint64_t seed,
):
    """Returns `children`, and each symbol's leaf. Each leaf has `least` mass, if two can.

    A symbol has a row of `profiles`, and a weight in the means and in balancing the sides.
    """
    cdef Py_ssize_t size = profiles.shape[0], i, count, cut
    cdef Py_ssize_t taken = 0, added = 1, nodes = 0, leaves = 0
    if not (
        2 <= size == weights.shape[0] == masses.shape[0] and 0 < profiles.shape[1] <= MAX_COLUMNS
    ):
        raise ValueError("the profiles and the weights differ in shape")
    cdef Point[::1] points = np.empty(size, "f4,f4,f4,u4")
    cdef Branch[::1] queue = np.empty(2 * size, "u4,u4,u4,u4")
    cdef uint32_t[::1] children = np.empty(2 * size, np.uint32)
    cdef uint32_t[::1] leaf_of = np.empty(size, np.uint32), leaf_slots = np.empty(size, np.uint32)
    cdef Rng rng = seeded(seed, 0)
    cdef Branch branch
    cdef double mass
    with nogil:
        for i in range(size):
            points[i] = Point(0, weights[i], masses[i], i)
        queue[0] = Branch(0, size, 0, 2 * size - 1)
        while taken < added:
            branch, mass = queue[taken], 0
            taken += 1
            for i in range(branch.first, branch.stop):
                mass += points[i].mass
            count, cut = branch.stop - branch.first, 0
            if nodes == 0 or count > 1 and mass >= 2 * least and branch.depth < MAX_DEPTH:
                two_means(profiles, &points[branch.first], count, &rng)
                cut = divide(&points[branch.first], count, mass, least)
                if cut == 0 and nodes == 0:
                    cut = 1
            if cut == 0:
                for i in range(branch.first, branch.stop):
                    leaf_of[points[i].symbol] = leaves
                leaf_slots[leaves] = branch.slot
                leaves += 1
                continue
            cut += branch.first
            queue[added] = Branch(branch.first, cut, branch.depth + 1, 2 * nodes)
            queue[added + 1] = Branch(cut, branch.stop, branch.depth + 1, 2 * nodes + 1)
            children[branch.slot] = nodes
            added, nodes = added + 2, nodes + 1
        for i in range(leaves):
            children[leaf_slots[i]] = nodes + i
    return np.array(children[:2 * nodes]).reshape(nodes, 2), np.asarray(leaf_of)


def paths(const uint32_t[:, ::1] children not None):
    """Checks a tree. Returns the steps to each leaf, end to end, and where each leaf's begin.

    A few more steps follow the last, so that they can be read in whole groups.
    """
    cdef Py_ssize_t nodes = children.shape[0], step, leaf, child, k
    if not 0 < nodes < 1 << 26 or children.shape[1] != 2:
        raise ValueError("the tree of symbols has the wrong shape")
    cdef uint32_t[::1] arrival = np.zeros(2 * nodes + 1, np.uint32)
    cdef uint32_t[::1] depths = np.zeros(2 * nodes + 1, np.uint32)
    for step in range(2 * nodes):
        child = children[step // 2, step % 2]
        if not step // 2 < child <= 2 * nodes or depths[child] or depths[step // 2] == MAX_DEPTH:
            raise ValueError("the tree of symbols is not a tree")
        arrival[child], depths[child] = step, depths[step // 2] + 1
    cdef uint32_t[::1] starts = np.append(0, np.cumsum(depths[nodes:])).astype(np.uint32)
    cdef uint32_t[::1] steps = np.zeros(<Py_ssize_t>starts[nodes + 1] + GROUP, np.uint32)
    with nogil:
        for leaf in range(nodes + 1):
            child = nodes + leaf
            for k in range(<Py_ssize_t>depths[child] - 1, -1, -1):
                steps[starts[leaf] + k] = arrival[child]
                child = arrival[child] // 2
    return np.asarray(steps), np.asarray(starts)


def entries(rows, leaves, shares, starts):
    """An Entry for each symbol."""
    table = np.empty(len(rows), "u4,u4,u4,f4")
    table["f0"], table["f1"], table["f2"] = rows, starts[leaves], np.diff(starts)[leaves]
    table["f3"] = shares
    return table
