# Kernel rows kept for reuse. Eviction is first in, first out, but spares the present working set.
#
# Uses only core/basics.pxi.

@cython.final
cdef class RowCache:
    cdef uint8_t[:, ::1] slots  # capacity × row bytes; untouched slots take no memory
    cdef int64_t[::1] slot_of  # by row, or −1
    cdef int64_t[::1] owner, last_used  # by slot
    cdef Size capacity, next_slot, clock

    def __init__(self, Size rows, Size row_bytes, double budget):
        self.capacity = <Size>min(<double>rows, budget // row_bytes)
        self.slot_of = np.full(rows, -1)
        if self.capacity:
            self.slots = np.empty((self.capacity, row_bytes), np.uint8)
            self.owner, self.last_used = np.full((2, self.capacity), -1)

    cdef inline void* find(self, Size row) noexcept nogil:
        """The row's values, which then stay until the clock next advances; or NULL."""
        cdef Size slot = self.slot_of[row]
        if slot < 0:
            return NULL
        self.last_used[slot] = self.clock
        return &self.slots[slot, 0]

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
