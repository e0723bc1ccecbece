"""The likelihood of held-out tokens, as tree.pyx gives it, and its slopes along the parameters."""

from libc.math cimport exp, log
from libc.stdint cimport uint8_t

import numpy as np

from anygram._core.train.shard cimport Hyper

cdef enum:
    MOST_LEVELS = 64

cdef struct Counts:  # at one depth of a token's path, as `gibbs.trace` has them
    float own
    float own_tables
    float customers
    float tables
    float stops
    float passes
    float occurrences[2]

cdef struct Level:
    double own_tables  # zero where the record will not be stored
    double share  # one over the strength and the customers
    double backoff
    double p  # p_k
    double mass  # the weight of p_0 in p_k
    double reach
    double stop
    double visit  # one over the stops and passes, with their prior


cdef inline void serve(
    Level* level, const Counts* counts, const Hyper* hyper, bint stored, double lower
) noexcept nogil:
    level.own_tables = stored * counts.own_tables
    level.share = 1 / (hyper.strength + max(counts.customers, 1))
    level.backoff = 1 - (counts.customers - hyper.discount * counts.tables) * level.share
    level.p = level.backoff * lower + level.share * (
        stored * counts.own - hyper.discount * level.own_tables
    )


cdef inline void add_seating_slopes(
    float* slopes, const Level* level, const Counts* counts, const Hyper* hyper, double pull,
    double lower, double here, double records,
) noexcept nogil:
    """Along the discount's log odds and the log strength, given the `pull` along p_k."""
    pull *= level.share
    slopes[0] += <float>(
        pull * (counts.tables * lower - records * level.own_tables)
        * hyper.discount * (1 - hyper.discount)
    )
    slopes[1] += <float>(pull * (lower - here) * hyper.strength)


cdef inline void add_path_slopes(
    float* slopes, const Level* levels, const Counts* counts, const Hyper* hyper, int depth,
    int tied, double by_tree, double by_mass,
) noexcept nogil:
    """The slopes of by_tree * the tree's prediction + by_mass * its weight of p_0.

    `onward` is that sum given that a token goes on, and `pull` its slope along this depth's own.
    """
    cdef double here, lower, by_stop, pull = 0, onward = 0
    cdef const Level* level
    cdef float* row
    cdef int k
    lower = by_tree * levels[depth - 1].p + by_mass * levels[depth - 1].mass
    for k in range(depth - 1, -1, -1):
        level, row, here = levels + k, slopes + 4 * min(k, tied), lower
        by_stop = level.reach * (here - onward) * level.visit
        row[2] += <float>(by_stop * (1 - level.stop) * hyper[k].alpha)
        row[3] -= <float>(by_stop * level.stop * hyper[k].beta)
        onward, pull = onward + level.stop * (here - onward), pull + level.reach * level.stop
        if k:
            lower = by_tree * levels[k - 1].p + by_mass * levels[k - 1].mass
            add_seating_slopes(row, level, counts + k, hyper + k, pull, lower, here, by_tree)
            pull *= level.backoff


def slopes(
    const float[:, :, ::1] counts, const uint8_t[::1] depths, const uint8_t[:, ::1] stored,
    const double[:, ::1] hyperparameters, int tied, double uniform, const double[::1] base,
    double weight, const double[::1] gate,
):
    """Each token's log probability, and a row of its slopes.

    Those are four for each depth up to `tied`, then one along the base's weight, and the gate's
    three. A symbol seen only in the held-out text shows how much must back off, and nothing more.
    """
    cdef Py_ssize_t count = counts.shape[0], i
    if (
        counts.shape[2] * 4 != sizeof(Counts) or not count == len(depths) == len(stored)
        or not counts.shape[1] == stored.shape[1] <= min(MOST_LEVELS, len(hyperparameters))
        or count and not 1 <= np.min(depths) <= np.max(depths) <= counts.shape[1]
        or base is not None and (len(base), len(gate)) != (count, 3)
    ):
        raise ValueError("the arrays do not fit together")
    result = np.empty(count), np.zeros((count, 4 * tied + 8), np.float32)
    cdef double[::1] logs = result[0]
    cdef float[:, ::1] out = result[1]
    cdef const Hyper* hyper = <const Hyper*>&hyperparameters[0, 0]
    cdef const Counts* path
    cdef Level levels[MOST_LEVELS]
    cdef Level* level
    cdef Level root
    cdef float* joining
    cdef double unigram, below, tree, mass, reach, p, log_mass, share, by_logit, by_mass
    cdef bint has_base = base is not None, novel
    cdef int k
    with nogil:
        for i in range(count):
            path, joining = <const Counts*>&counts[i, 0, 0], &out[i, 4 * tied + 4]
            serve(&root, path, hyper, True, uniform)
            novel = path.own == 0
            unigram = uniform if novel else root.p
            below = base[i] if has_base and not novel else unigram
            levels[0].p, levels[0].mass = unigram + weight * (below - unigram), 1
            tree, mass, reach = 0, 0, 1
            for k in range(depths[i]):
                level = levels + k
                if k:
                    serve(level, path + k, hyper + k, stored[i, k], levels[k - 1].p)
                    level.mass = level.backoff * levels[k - 1].mass
                level.reach, level.stop, level.visit = reach, 1, 0
                if k + 1 < depths[i]:
                    level.visit = 1 / (
                        <double>path[k].stops + path[k].passes + hyper[k].alpha + hyper[k].beta
                    )
                    level.stop = (path[k].stops + hyper[k].alpha) * level.visit
                tree += reach * level.stop * level.p
                mass += reach * level.stop * level.mass
                reach *= 1 - level.stop

            p, share, by_mass = tree, 0, 0
            if has_base:
                log_mass = log(mass + 1e-6)
                share = 1 / (1 + exp(-gate[0] - gate[1] * mass - gate[2] * log_mass))
                p += share * (below - tree)
                by_logit = share * (1 - share) * (below - tree) / p
                by_mass = by_logit * (gate[1] + gate[2] / (mass + 1e-6))
                joining[0] = <float>((1 - share) * mass * (below - unigram) / p)
                joining[1], joining[2] = <float>by_logit, <float>(by_logit * mass)
                joining[3] = <float>(by_logit * log_mass)
            logs[i] = log(p)
            add_path_slopes(
                &out[i, 0], levels, path, hyper, depths[i], tied, (1 - share) / p, by_mass
            )
            if not novel:
                add_seating_slopes(
                    &out[i, 0], &root, path, hyper, (1 - share) * mass * (1 - weight) / p, uniform,
                    unigram, 1,
                )
    return result


def moments(const float[:, ::1] rows, Py_ssize_t every):
    """The sums of the rows and of their squares, and the outer products of one in `every`."""
    cdef Py_ssize_t width = rows.shape[1], n, i, j
    result = np.zeros((2 + width, width), np.float32)
    cdef float[:, ::1] sums = result
    cdef float factor
    with nogil:
        for n in range(rows.shape[0]):
            for j in range(width):
                sums[0, j] += rows[n, j]
                sums[1, j] += rows[n, j] * rows[n, j]
            for i in range(0 if n % every else width):
                factor = rows[n, i]
                for j in range(i + 1 if factor else 0):
                    sums[2 + i, j] += factor * rows[n, j]
    result[2:] += np.tril(result[2:], -1).T
    return result
