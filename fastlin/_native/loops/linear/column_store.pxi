# The columns that an L1 fit on wide data works on.
#
# Uses core/matrix.pxi: column_at, Matrix, Row, row_of, squares, value_at.

cdef struct Entry:
    int32_t row
    float value


cdef inline float column_dot(const Entry* entries, Size count, const float* line) noexcept nogil:
    cdef float[4] sums = [0, 0, 0, 0]
    cdef Size i, lane, whole = count - count % 4
    for i in range(0, whole, 4):
        prefetch(entries + i + 128)
        for lane in range(4):
            sums[lane] += entries[i + lane].value * line[entries[i + lane].row]
    for i in range(whole, count):
        sums[0] += entries[i].value * line[entries[i].row]
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


cdef inline void column_add(
    const vector[Entry]& column, float scale, const float* factors, float* line
) noexcept nogil:
    cdef const Entry* entries = column.const_data()
    cdef Size i, count = column.size()
    for i in range(count):
        line[entries[i].row] += scale * entries[i].value * factors[entries[i].row]


@cython.final
cdef class ColumnStore:
    """A column-major float32 copy of the features in use; feature n is the intercept's ones.

    A column that is dense, or has a centre, is stored whole and centred, without row numbers.
    """

    cdef Matrix X
    cdef const double[::1] centre
    cdef vector[vector[Entry]] sparse
    cdef vector[vector[float]] whole
    cdef vector[double] sizes  # the root mean square of each column's stored values
    cdef int32_t[::1] slots
    cdef int32_t[:, ::1] counts  # of each sparse column's entries, in each part's rows
    cdef int threads

    def __init__(self, Matrix X, centre, int threads):
        self.X, self.centre, self.threads = X, centre, threads
        self.slots = np.full(X.columns + 1, -1, np.int32)
        if X.rows >= 2**31:
            raise ValueError("An L1 penalty on wide data is limited to 2³¹ rows.")
        cdef int parts = threads_for(X.entries - 2.0 * X.columns * threads, threads)
        if X.sparse:
            self.counts = np.zeros((parts, X.columns + 1), np.int32)
            with nogil:
                parallel_for(parts, parts, ColumnStore.count, self)

    def has(self, features):
        return self.slots.base[features] >= 0

    def add(self, const int64_t[::1] features):
        """Copies those of the features that are not here yet."""
        cdef Size i, j, slot, known = self.whole.size()
        cdef Size m = self.X.rows, n = self.X.columns
        cdef vector[int64_t] new
        for i in range(features.shape[0]):
            if self.slots[features[i]] < 0:
                self.slots[features[i]] = known + new.size()
                new.push_back(features[i])
        self.sparse.resize(known + new.size())
        self.whole.resize(known + new.size())
        for j in new:
            slot = self.slots[j]
            if j == n:
                self.whole[slot].assign(m, 1)
            elif not self.X.sparse or self.centre[j] != 0:
                self.whole[slot].assign(m, <float>-self.centre[j])
        if new.empty():
            return
        if self.X.sparse:
            self.copy_sparse(new)
        else:
            self.copy_dense(new)
        for slot in range(known, <Size>self.whole.size()):
            self.sizes.push_back(self.size_of(slot))

    cdef double size_of(self, Size slot) noexcept:
        cdef double summed = squares(self.whole[slot].data(), self.whole[slot].size())
        cdef Entry entry
        for entry in self.sparse[slot]:
            summed += <double>entry.value * entry.value
        return sqrt(summed / (self.whole[slot].size() + self.sparse[slot].size() + 1e-9))

    cdef void copy_dense(self, vector[int64_t]& new) noexcept:
        cdef int threads = threads_for(self.X.rows * <double>new.size(), self.threads)
        with nogil:
            parallel_for(ceil_div(self.X.rows, 256), threads, ColumnStore.copy_rows, self,
                         new.data(), <Size>new.size())

    cdef void copy_rows(self, const int64_t* features, Size count, Part part) noexcept nogil:
        cdef Size i, j, first = 256 * part.index, last = min(first + 256, self.X.rows)
        cdef float* column
        for j in features[:count]:
            column = self.whole[self.slots[j]].data()
            for i in range(first, last if j < self.X.columns else 0):
                column[i] = <float>(value_at(row_of(self.X, i), j) - self.centre[j])

    cdef void copy_sparse(self, vector[int64_t]& new) except *:
        """Each part deals its rows' entries to the new columns."""
        cdef Size i, j, part, size, count = new.size(), parts = self.counts.shape[0]
        cdef int32_t[::1] piles = np.zeros(self.X.columns + 1, np.int32)
        cdef Scratch ends = scratch(parts, (count + 2) * sizeof(Entry*))
        cdef Entry entry
        for i in range(count):
            j, size = new[i], 0
            piles[j] = i + 1
            for part in range(parts):
                size += self.counts[part, j]
            self.sparse[self.slots[j]].resize(size)
            for part in range(parts - 1, -1, -1):
                size -= self.counts[part, j]
                (<Entry**>ends.at(part))[i + 1] = self.sparse[self.slots[j]].data() + size
        with nogil:
            parallel_for(parts, parts, ColumnStore.deal, self, &piles[0], ends)
        for j in new:
            if not self.whole[self.slots[j]].empty():
                for entry in self.sparse[self.slots[j]]:
                    self.whole[self.slots[j]][entry.row] += entry.value
                self.sparse[self.slots[j]] = vector[Entry]()

    cdef void count(self, Part part) noexcept nogil:
        cdef Size i, p
        cdef int32_t* counts = &self.counts[part.index, 0]
        cdef Row row
        for i in range(part.start(self.X.rows), part.stop(self.X.rows)):
            row = row_of(self.X, i)
            for p in range(row.count):
                counts[column_at(row, p)] += 1

    cdef void deal(self, const int32_t* piles, Scratch all_ends, Part part) noexcept nogil:
        cdef Size i, p, first, used
        cdef Entry** ends = <Entry**>all_ends.at(part.index)
        cdef Size[256] wanted
        cdef Entry** end
        cdef Row row
        for i in range(part.start(self.X.rows), part.stop(self.X.rows)):
            row = row_of(self.X, i)
            for first in range(0, row.count, 256):
                used = 0
                for p in range(first, min(first + 256, row.count)):  # no branch to mispredict
                    wanted[used] = p
                    used += piles[column_at(row, p)] != 0
                for p in wanted[:used]:
                    end = ends + piles[column_at(row, p)]
                    end[0][0] = Entry(<int32_t>i, <float>value_at(row, p))
                    end[0] += 1
