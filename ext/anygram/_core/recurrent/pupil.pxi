# Dynamic evaluation (Krause et al., 2018): the members go on learning from the text that they
# score. A row or a node is copied into floats when it is first used, so the model never changes.

from libc.math cimport logf
from libc.stdlib cimport calloc

from anygram._core.predict.student cimport Spreader, Student
from anygram._core.recurrent.descent cimport (
    HIDDEN, KEPT, Descent, Row, Token, descend, dot_path, forward,
)
from anygram._core.recurrent.layout cimport GATE, MAX_DEPTH, Node
from anygram._core.recurrent.member cimport Forks, Overlay, along_path, row_of, settle


cdef enum:
    RUN = 16  # the most tokens between two steps of learning
    TOPIC_SQUARES = 100  # where the topic's sums begin at every step, so that it never slows

cdef struct Habits:  # inference/adaptation.py explains them
    int run
    float row_rate
    float node_rate
    float row_inertia
    float node_inertia
    float carry
    float topic_rate
    float topic_decay

cdef struct Copies:  # of rows or of nodes; slot 0 is not used
    uint32_t* slots  # of each original, or 0
    uint32_t* originals  # of each slot
    float* vectors
    float* extras  # a row's sums of squares, or a Node
    Py_ssize_t count

cdef struct Desk:  # all that one member has learned
    const Member* member
    Copies rows  # by symbol, so that rare symbols which share a row can part
    Copies nodes
    Descent job
    float state[MAX_WIDTH]
    float topic[PARTS * MAX_WIDTH]  # a row that is added to every symbol's
    float topic_squares[PARTS]
    Token tokens[RUN]
    uint32_t steps[RUN][MAX_DEPTH + GROUP]  # through the slots


cdef bint allocate(Copies* copies, Py_ssize_t count, Py_ssize_t width) noexcept nogil:
    """Pages that are never used take no memory."""
    copies.slots = <uint32_t*>calloc(count, sizeof(uint32_t))
    copies.originals = <uint32_t*>malloc((count + 1) * sizeof(uint32_t))
    copies.vectors = <float*>malloc((count + 1) * width * sizeof(float))
    copies.extras = <float*>malloc((count + 1) * PARTS * sizeof(float))
    return copies.slots and copies.originals and copies.vectors and copies.extras


cdef void release(Copies* copies) noexcept nogil:
    free(copies.slots)
    free(copies.originals)
    free(copies.vectors)
    free(copies.extras)


cdef inline bint claim(Copies* copies, uint32_t original) noexcept nogil:
    """Gives it a slot, and returns whether that is new."""
    if copies.slots[original]:
        return False
    copies.count += 1
    copies.slots[original], copies.originals[copies.count] = copies.count, original
    return True


cdef void discard(Copies* copies) noexcept nogil:
    while copies.count:
        copies.slots[copies.originals[copies.count]] = 0
        copies.count -= 1


cdef inline void widen(
    const int8_t* units, float scale, Py_ssize_t count, float* out
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        out[k] = scale * units[k]


@cython.final
@cython.internal
cdef class Pupil(Student):
    cdef Ensemble model
    cdef Habits habits
    cdef Desk* desks
    cdef double* masses
    cdef Window window
    cdef float ones[PARTS * MAX_WIDTH]  # the mask that drops nothing
    cdef float gates[128]  # g for each frozen G
    cdef int pending  # tokens read and not yet learned from

    def __cinit__(self, Ensemble model not None, Habits habits):
        cdef Desk* desk
        cdef Py_ssize_t width, k
        if not 0 < habits.run <= RUN:
            raise ValueError("the run is out of range")
        self.model, self.habits = model, habits
        self.desks = <Desk*>calloc(model.count + 1, sizeof(Desk))
        self.masses = <double*>malloc((2 * model.most_nodes + 1) * sizeof(double))
        if self.desks == NULL or self.masses == NULL:
            raise MemoryError
        for k in range(PARTS * MAX_WIDTH):
            self.ones[k] = 1
        for k in range(128):
            self.gates[k] = logf((k + <float>0.01) / (<float>127.01 - k))
        for k in range(model.count):
            desk, width = self.desks + k, model.members[k].width
            desk.member = &model.members[k]
            desk.job.kept = <float*>malloc(RUN * KEPT * width * sizeof(float))
            if not (
                desk.job.kept and allocate(&desk.rows, model.size, PARTS * width)
                and allocate(&desk.nodes, desk.member.nodes, width)
            ):
                raise MemoryError
            desk.job.width, desk.job.state = width, desk.state
            desk.job.normals, desk.job.nodes = desk.nodes.vectors, <Node*>desk.nodes.extras
            desk.job.ceiling = 127 * desk.member.scales[<int>GATE]
            desk.job.class_rate, desk.job.node_rate = habits.row_rate, habits.node_rate
            desk.job.row_rate, desk.job.row_decay = habits.topic_rate, habits.topic_decay

    def __dealloc__(self):
        cdef Desk* desk = self.desks
        while desk != NULL and desk.member != NULL:
            release(&desk.rows)
            release(&desk.nodes)
            free(desk.job.kept)
            desk += 1
        free(self.desks)
        free(self.masses)

    cdef void restart(self) noexcept nogil:
        cdef int k
        self.pending = self.window.length = 0
        for k in range(self.model.count):
            discard(&self.desks[k].rows)
            discard(&self.desks[k].nodes)
            memset(self.desks[k].state, 0, MAX_WIDTH * sizeof(float))
            memset(self.desks[k].topic, 0, PARTS * MAX_WIDTH * sizeof(float))

    cdef Row row(self, Desk* desk, symbol_t symbol) noexcept nogil:
        cdef bint new = claim(&desk.rows, symbol)
        cdef Py_ssize_t width = desk.job.width, slot = desk.rows.slots[symbol], part, k
        cdef Row row = Row(
            desk.rows.vectors + slot * PARTS * width, desk.rows.extras + slot * PARTS
        )
        cdef const int8_t* units = row_of(desk.member, symbol)
        for part in range(PARTS if new else 0):
            widen(units + part * width, desk.member.scales[part], width, row.vectors + part * width)
            row.squares[part] = 1 + self.habits.row_inertia * self.model.frequencies[symbol]
        for k in range(GATE * width, PARTS * width if new else 0):
            row.vectors[k] = self.gates[units[k] & 127]
        return row

    cdef Token* aim(self, Desk* desk, symbol_t symbol) noexcept nogil:
        """Points the latest token at a symbol."""
        cdef const Member* member = desk.member
        cdef Entry entry = member.entries[symbol]
        cdef Token* token = &desk.tokens[self.pending]
        cdef uint32_t* steps = desk.steps[self.pending]
        cdef Py_ssize_t width = member.width, k, node
        for k in range(entry.depth):
            node = member.steps[entry.path + k] >> 1
            if claim(&desk.nodes, node):
                widen(
                    member.normals + node * width, member.scales[<int>PARTS], width,
                    desk.job.normals + desk.nodes.count * width,
                )
                # Nodes are numbered from the root down, so an earlier one was trained on more.
                desk.job.nodes[desk.nodes.count] = Node(
                    member.biases[node], 1 + self.habits.node_inertia / (node + 1)
                )
            steps[k] = 2 * desk.nodes.slots[node] + (member.steps[entry.path + k] & 1)
        for k in range(entry.depth, entry.depth + GROUP):
            steps[k] = steps[0]
        token.steps, token.depth, token.weight = steps, entry.depth, 1
        return token

    cdef inline float* kept(self, Desk* desk) noexcept nogil:
        return desk.job.kept + self.pending * KEPT * desk.job.width

    cdef void step(self) noexcept nogil:
        cdef float state[MAX_WIDTH]
        cdef Desk* desk
        cdef int k, part
        for k in range(self.model.count):
            desk = self.desks + k
            for part in range(PARTS):
                desk.topic_squares[part] = TOPIC_SQUARES
            memcpy(state, desk.state, desk.job.width * sizeof(float))
            descend(&desk.job, desk.tokens, self.pending)
            memcpy(desk.state, state, desk.job.width * sizeof(float))
        self.pending = 0

    cdef bint attend(self, const symbol_t* here) noexcept nogil:
        cdef symbol_t latest = (here - 1)[0]
        cdef Desk* desk
        cdef Token* token
        cdef int number, k
        if self.pending == self.habits.run or is_boundary(latest):
            self.step()
        slide(&self.model.echo, &self.window, here, MAX_CONTEXT)
        for number in range(self.model.count):
            desk = self.desks + number
            for k in range(desk.job.width if is_boundary(latest) else 0):
                desk.state[k] *= self.habits.carry
            if latest != BREAK:
                token = &desk.tokens[self.pending]
                token.shared, token.hidden_mask = self.row(desk, latest), self.ones
                token.own.vectors, token.own.squares = desk.topic, desk.topic_squares
                token.own_mask = self.ones
                forward(&desk.job, token[0], self.kept(desk))
        return latest != BREAK

    cdef double probability(self, symbol_t symbol) noexcept nogil:
        cdef Forks forks
        cdef double total = 0
        cdef Desk* desk
        cdef const Token* token
        cdef int number, k
        for number in range(self.model.count):
            desk = self.desks + number
            token = self.aim(desk, symbol)
            dot_path(
                &desk.job, token.steps, token.depth, self.kept(desk) + HIDDEN * desk.job.width,
                forks.biases,
            )
            for k in range(token.depth):
                forks.dots[k] = 0
                forks.biases[k] += desk.job.nodes[token.steps[k] >> 1].bias
            settle(desk.member, &forks, token.depth)
            total += along_path(desk.member, symbol, &forks, 0)
        return echoed(&self.model.echo, &self.window, symbol, total / self.model.count)

    cdef void spread(self, double weight, double* out) noexcept nogil:
        cdef Overlay overlay
        cdef Desk* desk
        cdef int number
        weight = add_echo(&self.model.echo, &self.window, weight, out, 1) / self.model.count
        for number in range(self.model.count):
            desk = self.desks + number
            overlay = Overlay(desk.nodes.slots, desk.job.normals, desk.job.nodes)
            add_spread(
                desk.member, &overlay, self.kept(desk) + HIDDEN * desk.job.width, weight,
                self.masses, self.model.size, out,
            )

    cdef void spread_lane(
        self, Spreader spreader, double weight, int lane, float* out
    ) noexcept nogil:
        cdef Panel* panels = (<PanelSpreader>spreader).panels + self.model.count
        cdef const float* hidden
        cdef int number
        weight = add_echo(&self.model.echo, &self.window, weight, out + lane, LINE)
        for number in range(self.model.count):
            hidden = self.kept(self.desks + number) + HIDDEN * self.desks[number].job.width
            ask(panels + number, hidden, weight / self.model.count, lane)
            ask_learned(panels + number, &self.desks[number].nodes, hidden, lane)

    cdef void learn(self, symbol_t symbol) noexcept nogil:
        cdef int number
        for number in range(self.model.count):
            self.aim(self.desks + number, symbol)
        self.pending += 1
