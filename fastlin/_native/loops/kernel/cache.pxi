# Kernel rows kept for reuse, evicted in turn unless they are in the present working set.
#
# Uses only core/basics.pxi.

@cython.final
cdef class RowCache:
    cdef uint8_t[:, ::1] lines  # untouched lines take no memory
    cdef int64_t[::1] line_of, owner, last_used
    cdef Size capacity, hand, clock

    def __init__(self, Size rows, Size line_bytes, double budget):
        self.capacity = <Size>min(<double>rows, budget // line_bytes)
        self.line_of = np.full(rows, -1)
        if self.capacity:
            self.lines = np.empty((self.capacity, line_bytes), np.uint8)
            self.owner, self.last_used = np.full((2, self.capacity), -1)

    cdef inline void* find(self, Size row) noexcept nogil:
        """The row's values, which then stay for this tick of the clock; or NULL."""
        cdef Size line = self.line_of[row]
        if line < 0:
            return NULL
        self.last_used[line] = self.clock
        return &self.lines[line, 0]

    cdef void* claim(self, Size row) noexcept nogil:
        """Room for the row's values, or NULL if every line is in use."""
        cdef Size _, line
        for _ in range(self.capacity):
            line, self.hand = self.hand, (self.hand + 1) % self.capacity
            if self.last_used[line] < self.clock:
                if self.owner[line] >= 0:
                    self.line_of[self.owner[line]] = -1
                self.owner[line], self.line_of[row] = row, line
                return self.find(row)
        return NULL
