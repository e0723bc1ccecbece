"""The pasts of a search's hypotheses, as shared lists, and a model's scores after them."""

from libc.stdint cimport int32_t, uint64_t

from anygram._core.arrays cimport Buffer, reserve
from anygram._core.common cimport BREAK, MAX_CONTEXT, symbol_t
from anygram._core.predict.predictor cimport Predictor

cdef enum:
    NO_LINK = -1
    ARCS = 2048  # a search asks for a score again within a few frames or never, so few are kept

cdef struct Link:
    int32_t parent  # always an earlier link, or NO_LINK
    int32_t item  # a label, or a symbol of the model; the other fields are for labels
    int32_t start  # its first frame
    int32_t stop  # the frame after its last
    float peak  # its greatest log probability in those frames

cdef struct History:
    uint64_t key  # a hash of the symbols that the model remembers
    uint64_t recent  # a hash of those of them within the horizon
    int32_t link  # the latest symbol
    int32_t length  # how many the model remembers

cdef struct Arc:
    uint64_t key  # a hash of a history and a symbol
    double log_prob
    History after  # without its link; the length is -1 until a hypothesis takes the arc

cdef struct Past:
    Buffer links
    Arc* arcs  # a cache, in which a new arc replaces the one in its place
    int horizon  # hypotheses that agree on so many symbols may be recombined
    bint failed  # memory ran out


cdef inline uint64_t mixed(uint64_t key, uint64_t item) noexcept nogil:
    key = (key + item + 1) * 0x9E3779B97F4A7C15ULL
    return key ^ (key >> 29)


cdef inline int32_t add_link(Past* past, const Link* link) noexcept nogil:
    if past.links.count == 0x7FFFFFFF or reserve(&past.links, 1, sizeof(Link)) < 0:
        past.failed = True
        return NO_LINK
    (<Link*>past.links.data)[past.links.count] = link[0]
    past.links.count += 1
    return <int32_t>past.links.count - 1


cdef inline symbol_t* recall(
    const Past* past, const History* history, symbol_t* ids
) noexcept nogil:
    """Writes a break and a history's symbols, and returns the place after them."""
    cdef const Link* links = <Link*>past.links.data
    cdef int32_t link = history.link, place
    ids[0] = BREAK
    for place in range(history.length, 0, -1):
        ids[place], link = links[link].item, links[link].parent
    return ids + history.length + 1


cdef inline void summarise(
    History* history, const symbol_t* here, int length, int horizon
) noexcept nogil:
    cdef int back
    history.key, history.recent, history.length = 0, 0, length
    for back in range(1, length + 1):
        history.key = mixed(history.key, here[-back])
        if back <= horizon:
            history.recent = history.key


cdef inline Arc* find_arc(
    Past* past, Predictor predictor, const History* history, symbol_t symbol
) noexcept nogil:
    """A symbol's score after a history. It lasts until the next call."""
    cdef symbol_t ids[MAX_CONTEXT + 2]
    cdef symbol_t* here
    cdef uint64_t key = mixed(history.key, symbol)
    cdef Arc* arc = past.arcs + (key >> 32) % <uint64_t>ARCS
    if arc.key != key:
        here = recall(past, history, ids)
        here[0] = symbol
        past.failed |= predictor.step(here, &arc.log_prob, NULL) < 0
        # An unsmoothed model's zero counts as ARPA's -99, so that hypotheses can still be ranked.
        arc.log_prob = 2.302585092994046 * (arc.log_prob if arc.log_prob > -99 else -99)
        arc.key, arc.after.length = key, -1
    return arc


cdef inline void take_arc(
    Past* past, Predictor predictor, History* history, symbol_t symbol, Arc* arc
) noexcept nogil:
    cdef symbol_t ids[MAX_CONTEXT + 2]
    cdef symbol_t* here
    cdef Link link = Link(history.link, symbol, 0, 0, 0)
    if arc.after.length < 0:
        here = recall(past, history, ids)
        here[0] = symbol
        summarise(&arc.after, here + 1, predictor.remembered(here + 1), past.horizon)
    cdef int32_t added = add_link(past, &link)
    if added != NO_LINK:
        history[0] = arc.after
        history.link = added


cdef inline void keep_links(Past* past, int32_t* places) noexcept nogil:
    """Drops the links that no marked one leads to.

    `places` comes with 1 for a marked link and 0 for another, and leaves with their new places.
    It has a place at NO_LINK too.
    """
    cdef Link* links = <Link*>past.links.data
    cdef int32_t link, kept = 0
    for link in range(<int32_t>past.links.count - 1, -1, -1):
        places[links[link].parent] |= places[link]
    places[<int32_t>NO_LINK] = NO_LINK
    for link in range(past.links.count):
        if places[link]:
            links[kept] = links[link]
            links[kept].parent = places[links[link].parent]
            places[link] = kept
            kept += 1
    past.links.count = kept
