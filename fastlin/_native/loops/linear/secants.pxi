# The memory of L-BFGS: recent steps s, and the changes y of the gradient across them.
#
# Uses only core/basics.pxi.

@cython.final
cdef class Secants:
    """The two-loop recursion (Nocedal, "Updating quasi-Newton matrices with limited storage",
    1980). Between `first_loop` and `second_loop`, the caller applies any initial inverse Hessian.
    """

    cdef double[:, :, ::1] pairs
    cdef double[:, ::1] numbers  # s·y, and the first loop's coefficient
    cdef Size newest, capacity, size
    cdef public Size count

    def __init__(self, Size capacity, Size size):
        self.capacity, self.size = capacity, size
        self.pairs, self.numbers = np.empty((capacity, 2, size)), np.empty((capacity, 2))

    def add(self, const double[:, ::1] direction, double step, const double[:, ::1] before,
            const double[:, ::1] after):
        """Remembers a step, unless the gradient shows no curvature along it."""
        cdef Size j, slot = (self.newest + 1) % self.capacity
        cdef double* s = &self.pairs[slot, 0, 0]
        cdef double* y = &self.pairs[slot, 1, 0]
        for j in range(self.size):
            s[j], y[j] = step * (&direction[0, 0])[j], (&after[0, 0])[j] - (&before[0, 0])[j]
        self.numbers[slot, 0] = dot(s, y, self.size)
        if self.numbers[slot, 0] > 0:
            self.newest, self.count = slot, min(self.count + 1, self.capacity)
        else:
            self.count = min(self.count, self.capacity - 1)

    def first_loop(self, double[:, ::1] q):
        cdef Size age, slot
        for age in range(self.count):
            slot = (self.newest - age + self.capacity) % self.capacity
            self.numbers[slot, 1] = (
                dot(&self.pairs[slot, 0, 0], &q[0, 0], self.size) / self.numbers[slot, 0]
            )
            add_scaled(&q[0, 0], -self.numbers[slot, 1], &self.pairs[slot, 1, 0], self.size)

    def second_loop(self, double[:, ::1] q):
        cdef Size age, slot
        cdef double overlap
        for age in range(self.count - 1, -1, -1):
            slot = (self.newest - age + self.capacity) % self.capacity
            overlap = dot(&self.pairs[slot, 1, 0], &q[0, 0], self.size) / self.numbers[slot, 0]
            add_scaled(&q[0, 0], self.numbers[slot, 1] - overlap, &self.pairs[slot, 0, 0],
                       self.size)
