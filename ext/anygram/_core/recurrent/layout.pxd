"""What the recurrent model's kernels share.

Each symbol w has four vectors, a, o, b and g. With products taken by element,

    h_t = a[w_t] + (1 + o[w_t]) * s_(t-1)
    s_t = G * s_(t-1) + (1 - G) * b[w_t],  where G = CEILING * sigmoid(g[w_t]) and s starts at zero.

The next symbol is found by walking down a binary tree, taking side 1 of a node with probability
sigmoid(u . h_t + c). A leaf holds one symbol, or several rare ones in fixed shares.

The state is a quasi-recurrent network's (Bradbury et al., 2017), and the tree is a hierarchical
softmax (Morin and Bengio, 2005).
"""

from libc.stdint cimport uint32_t

cdef enum:
    DIRECT = 0  # a
    READOUT = 1  # o
    WRITTEN = 2  # b
    GATE = 3  # g
    PARTS = 4
    MAX_WIDTH = 256
    MAX_DEPTH = 64  # of a leaf
    CACHED_DEPTH = 8  # nodes nearer the root than this need no prefetch

cdef struct Entry:  # of a symbol
    uint32_t row  # of its vectors
    uint32_t path  # where its steps begin; a step is 2 * node + side
    uint32_t depth  # how many steps
    float share  # of its leaf

cdef struct Node:  # one that is learning
    float bias  # c
    float squares  # the sum of its squared gradients
