# Kernel rows kept for reuse. Eviction is first in, first out, but spares the present working set.
#
# Uses only core/basics.pxi.

@cython.final
cdef class RowCache:
    cdef uint8_t[::1] slots  # capacity × row bytes; untouched slots take no memory
    cdef vector[int64_t] slot_of  # by row, or −1
    cdef vector[int64_t] owner, last_used  # by slot
    cdef Size size, row_bytes, capacity, next_slot, clock

    def __init__(self, Size rows, Size row_bytes, double budget):
        """For up to that many rows, of up to that size."""
        self.size = <Size>min(<double>rows * row_bytes, budget)
        self.slot_of.resize(rows)
        if self.size:
            self.slots = np.empty(self.size, np.uint8)
            self.owner.resize(rows)
            self.last_used.resize(rows)

    cdef void clear(self, Size rows, Size row_bytes, bint keeps) noexcept nogil:
        """Must come before the first use."""
        cdef Size i
        self.row_bytes = row_bytes
        self.capacity = min(rows, self.size // row_bytes) if keeps else 0
        self.next_slot = self.clock = 0
        for i in range(rows):
            self.slot_of[i] = -1
        for i in range(self.capacity):
            self.owner[i] = self.last_used[i] = -1

    cdef inline void* find(self, Size row) noexcept nogil:
        """The row's values, which then stay until the clock next advances; or NULL."""
        cdef Size slot = self.slot_of[row]
        if slot < 0:
            return NULL
        self.last_used[slot] = self.clock
        return &self.slots[slot * self.row_bytes]

    cdef void* claim(self, Size row) noexcept nogil:
        """Room for the row's values, or NULL if every slot is in use."""
        cdef Size _, slot
        for _ in range(self.capacity):
            slot = self.next_slot
            self.next_slot = (slot + 1) % self.capacity
            if self.last_used[slot] < self.clock:
                if self.owner[slot] >= 0:
                    self.slot_of[self.owner[slot]] = -1
                self.owner[slot] = row
                self.slot_of[row] = slot
                return self.find(row)
        return NULL
