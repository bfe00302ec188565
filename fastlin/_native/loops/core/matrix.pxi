# The data as loops see it: dense with any strides or CSR, float32 or float64, read in place.
#
# Uses only core/basics.pxi.

@cython.final
cdef class Matrix:
    """A view of the caller's arrays. CSR input must have passed `inspect_csr`."""

    cdef readonly Size rows, columns, entries
    cdef readonly bint single, sparse
    cdef readonly object source  # the array or CSR matrix; None for a subset of its rows
    cdef object whole, taken     # keep the arrays alive
    cdef const int64_t* subset   # the rows of `whole` that this is made of, unless NULL
    cdef const char* values
    cdef const char* indices
    cdef const char* starts
    cdef Size row_step, column_step  # in elements, if dense
    cdef bint long_indices

    def __init__(self, X):
        cdef const float[:, :] singles
        cdef const double[:, :] doubles
        self.source = self.whole = X
        self.rows, self.columns = X.shape
        self.single = X.dtype.itemsize == 4
        self.sparse = not isinstance(X, np.ndarray)
        if self.sparse:
            self.values = <const char*>address(X.data)
            self.indices = <const char*>address(X.indices)
            self.starts = <const char*>address(X.indptr)
            self.long_indices = X.indices.itemsize == 8
            self.entries = X.indptr[self.rows]
            return
        self.entries = self.rows * self.columns
        if self.entries == 0:
            return
        if self.single:
            singles = X
            self.values = <const char*>&singles[0, 0]
            self.row_step, self.column_step = singles.strides[0] // 4, singles.strides[1] // 4
        else:
            doubles = X
            self.values = <const char*>&doubles[0, 0]
            self.row_step, self.column_step = doubles.strides[0] // 8, doubles.strides[1] // 8

    def take(self, rows):
        """The given rows, in that order, without a copy."""
        cdef Matrix view = Matrix(self.whole)
        cdef Size i
        rows = np.ascontiguousarray(rows, np.int64)
        cdef const int64_t[::1] places = rows
        for i in range(places.shape[0]):
            if not 0 <= places[i] < self.rows:
                raise IndexError(f"There is no row {places[i]}.")
        view.source, view.taken = None, rows if self.taken is None else self.taken[rows]
        view.subset = <const int64_t*>address(view.taken)
        view.rows, view.entries = places.shape[0], 0
        for i in range(view.rows):
            view.entries += row_of(view, i).count
        return view

    def every(self, Size step):
        """Rows 0, step, 2 step, ... without a copy."""
        if step == 1:
            return self
        if self.sparse or self.subset:
            return self.take(np.arange(0, self.rows, step))
        return Matrix(self.whole[::step])

    def copy(self, columns=None):
        """The rows as a new array or CSR matrix, with all columns or with those given."""
        if columns is None:
            if self.taken is None:
                return self.whole.copy()
            return self.whole[self.taken] if self.sparse else self.gather()
        if self.taken is None:
            return self.whole[:, columns] if self.sparse else self.whole.take(columns, axis=1)
        if self.sparse:
            return self.whole[self.taken][:, columns]
        return self.whole[np.ix_(self.taken, columns)]

    cdef gather(self):
        """Faster than NumPy's, as it fetches the rows ahead."""
        result = np.empty((self.rows, self.columns), self.whole.dtype)
        cdef const double[::1] origin = np.zeros(self.columns)
        cdef Matrix whole = Matrix(self.whole)
        cdef void* out = <void*>address(result.reshape(-1))
        if self.single:
            gather_rows(whole, self.subset, self.rows, &origin[0], NULL, <float*>out, self.columns)
        else:
            gather_rows(whole, self.subset, self.rows, &origin[0], NULL, <double*>out, self.columns)
        return result


cdef size_t address(array) except 0:
    """Never null, even with nothing to point to, as null indices mark a dense row."""
    cdef const uint8_t[::1] raw = array.view(np.uint8)
    return <size_t>&raw[0] if raw.shape[0] else <size_t><void*>array


cdef inline bint lies_by_rows(Matrix X) noexcept nogil:
    """Whether X is better read a row at a time than a column at a time."""
    return X.sparse or X.subset != NULL or X.column_step * X.column_step < X.row_step * X.row_step


# One row of any matrix. The branches in `value_at` and `column_at` do not change within a loop, so
# the compiler lifts them out, and each row operation is written once for all six storage formats.
cdef struct Row:
    const char* values
    const char* indices  # NULL if dense
    Size count, step
    bint single, long_indices


cdef inline Row row_of(Matrix X, Size i) noexcept nogil:
    cdef Row row
    if X.subset:
        i = X.subset[i]
    cdef Size first = i * X.row_step
    row.single, row.long_indices = X.single, X.long_indices
    row.indices = NULL
    row.count, row.step = X.columns, X.column_step
    if X.sparse:
        if X.long_indices:
            row.count = (<const int64_t*>X.starts)[i + 1] - (<const int64_t*>X.starts)[i]
            first = (<const int64_t*>X.starts)[i]
        else:
            row.count = (<const int32_t*>X.starts)[i + 1] - (<const int32_t*>X.starts)[i]
            first = (<const int32_t*>X.starts)[i]
        row.indices, row.step = X.indices + first * (8 if X.long_indices else 4), 1
    row.values = X.values + first * (4 if X.single else 8)
    return row


cdef inline double value_at(Row row, Size p) noexcept nogil:
    if row.single:
        return (<const float*>row.values)[p * row.step]
    return (<const double*>row.values)[p * row.step]


cdef inline Size column_at(Row row, Size p) noexcept nogil:
    if row.indices == NULL:
        return p
    if row.long_indices:
        return (<const int64_t*>row.indices)[p]
    return (<const int32_t*>row.indices)[p]


cdef inline bint is_plain(Row row, const floating* _) noexcept nogil:
    """Whether the row is an ordinary array of the given type."""
    return row.indices == NULL and row.step == 1 and row.single == (sizeof(floating) == 4)


cdef inline bint is_usual_csr(Row row) noexcept nogil:
    return row.indices != NULL and row.step == 1 and not row.single and not row.long_indices


cdef inline void fetch_row(Row row) noexcept nogil:
    """Starts loading the head of a row; the hardware follows on from there."""
    cdef Size line
    for line in range(min(4, 1 + row.count // 8)):
        prefetch(row.values + line * LINE)
    if row.indices != NULL:
        prefetch(row.indices)
        prefetch(row.indices + LINE)


cdef inline double gathered_dot(Row row, const floating* w) noexcept nogil:
    cdef double a = 0, b = 0, c = 0, d = 0
    cdef Size p = 0
    while p + 4 <= row.count:
        a += value_at(row, p) * w[column_at(row, p)]
        b += value_at(row, p + 1) * w[column_at(row, p + 1)]
        c += value_at(row, p + 2) * w[column_at(row, p + 2)]
        d += value_at(row, p + 3) * w[column_at(row, p + 3)]
        p += 4
    while p < row.count:
        a += value_at(row, p) * w[column_at(row, p)]
        p += 1
    return (a + b) + (c + d)


cdef inline double row_dot(Row row, const floating* w) noexcept nogil:
    if is_usual_csr(row):  # the same call, but here the compiler knows the format
        return gathered_dot(row, w)
    if is_plain(row, w):
        return dot(<const floating*>row.values, w, row.count)
    return gathered_dot(row, w)


cdef inline void row_add(Row row, double scale, floating* w) noexcept nogil:
    cdef Size p
    if row.indices == NULL and row.step == 1:
        if row.single:
            add_scaled(w, scale, <const float*>row.values, row.count)
        else:
            add_scaled(w, scale, <const double*>row.values, row.count)
    else:
        for p in range(row.count):
            w[column_at(row, p)] += <floating>(scale * value_at(row, p))


cdef inline void fetch_entries(Row row, Size p) noexcept nogil:
    """Starts loading eight entries of a row."""
    prefetch(row.values + p * (4 if row.single else 8))
    prefetch(row.indices + p * (8 if row.long_indices else 4))


cdef inline void add_while_fetching(Row row, double scale, floating* w, Row later) noexcept nogil:
    """As `row_add` for sparse rows. Its weights are in cache, so memory is free for a later row."""
    cdef Size p = 0, q
    while p + 8 <= row.count:
        if p < later.count:
            fetch_entries(later, p)
        for q in range(8):
            w[column_at(row, p + q)] += <floating>(scale * value_at(row, p + q))
        p += 8
    for q in range(p, row.count):
        w[column_at(row, q)] += <floating>(scale * value_at(row, q))
    while p < later.count:
        fetch_entries(later, p)
        p += 8


cdef inline void sparse_add(Row row, double scale, floating* w, Row later) noexcept nogil:
    if scale == 0:
        row.count = 0
    if is_usual_csr(row) and is_usual_csr(later):  # the compiler then knows the format
        add_while_fetching(row, scale, w, later)
    else:
        add_while_fetching(row, scale, w, later)


cdef inline double row_square(Row row) noexcept nogil:
    if row.step == 1 and row.single:
        return squares(<const float*>row.values, row.count)
    if row.step == 1:
        return dot(<const double*>row.values, <const double*>row.values, row.count)
    cdef Size p
    cdef double summed = 0
    for p in range(row.count):
        summed += value_at(row, p) * value_at(row, p)
    return summed


cdef inline double squares(const float* x, Size count) noexcept nogil:
    """Σx² in float64, where it can neither overflow nor lose the small terms."""
    cdef double[PAD] sums
    cdef Size p, lane, whole = count - count % PAD
    fill(&sums[0], PAD, 0)
    for p in range(0, whole, 16):
        for lane in range(PAD):
            sums[lane] += <double>x[p + lane] * x[p + lane]
    for p in range(whole, count):
        sums[0] += <double>x[p] * x[p]
    return sum_of(&sums[0], PAD)


cdef inline void add_weights(
    vec[floating]* sums, Row row, Size p, const floating* W, Size step, int vectors, int last_lanes
) noexcept nogil:
    cdef vec[floating] x = splat(<floating>value_at(row, p))
    cdef const floating* w = W + column_at(row, p) * step
    cdef int v, last = vectors - 1
    for v in range(last):
        sums[v] = sums[v] + x * load(w + v * lanes(W))
    sums[last] = sums[last] + x * load_first(w + last * lanes(W), last_lanes)


cdef inline void row_dots_strip(
    Row row, const floating* W, Size step, floating* out, int vectors, int last_lanes
) noexcept nogil:
    """Few vectors take several entries at a time, so that no sum waits for the one before."""
    cdef vec[floating] sums[4]
    cdef Size p = 0, width = lanes(W)
    cdef int v, entries = 4 // vectors
    for v in range(4):
        sums[v] = splat(<floating>0)
    while p + entries <= row.count:
        for v in range(entries):
            add_weights(&sums[v * vectors], row, p + v, W, step, vectors, last_lanes)
        p += entries
    for p in range(p, row.count):
        add_weights(&sums[0], row, p, W, step, vectors, last_lanes)
    for v in range(vectors, 4):
        sums[v % vectors] = sums[v % vectors] + sums[v]
    for v in range(vectors):
        store_first(out + v * width, sums[v], last_lanes if v == vectors - 1 else width)


cdef void row_dots(Row row, const floating* W, Size step, Size k, floating* out) noexcept nogil:
    """out[:k] = row · W, where W has one line of k weights per feature, `step` apart."""
    if is_usual_csr(row):  # the same call, but here the compiler knows the format
        dots_by_strips(row, W, step, k, out)
    else:
        dots_by_strips(row, W, step, k, out)


cdef inline void dots_by_strips(
    Row row, const floating* W, Size step, Size k, floating* out
) noexcept nogil:
    cdef Size width = lanes(W), used
    while k > 0:
        if k > 3 * width:
            used = min(k, 4 * width)
            row_dots_strip(row, W, step, out, 4, used - 3 * width)
        elif k > width:
            used = min(k, 2 * width)
            row_dots_strip(row, W, step, out, 2, used - width)
        else:
            used = k
            row_dots_strip(row, W, step, out, 1, used)
        k -= used
        W += used
        out += used


cdef inline void fetch_line(const floating* w, Size k) noexcept nogil:
    cdef Size per_line = LINE // sizeof(floating)
    prefetch(w)
    prefetch(w + k - 1)
    if k > 2 * per_line:
        prefetch(w + per_line)
        prefetch(w + 2 * per_line)


cdef inline void add_lines(
    Row row, const floating* scales, floating* W, Size step, Size k, Row later
) noexcept nogil:
    cdef Size p, c, width = lanes(scales), whole = k - k % width, rest = k - whole
    cdef vec[floating] x, head = load(scales), tail = load_first(scales + whole, rest)
    cdef floating* w
    for p in range(row.count):
        x, w, c = splat(<floating>value_at(row, p)), W + column_at(row, p) * step, 0
        if p < later.count:
            fetch_line(W + column_at(later, p) * step, k)
        while c < whole:
            store(w + c, load(w + c) + x * (load(scales + c) if c else head))
            c += width
        if rest:
            store_first(w + whole, load_first(w + whole, rest) + x * tail, rest)


cdef void row_adds(
    Row row, const floating* scales, floating* W, Size step, Size k, Row later, Size columns
) noexcept nogil:
    """W += row ⊗ scales, for W as in `row_dots`. `scales` is padded.

    If W is too large for the cache, the weights of a later row are fetched meanwhile.
    """
    if columns * step * <Size>sizeof(floating) < CACHED_BYTES:
        later.count = 0
    # The same call, but the compiler knows the format, and perhaps the width.
    if is_usual_csr(row) and later.count == 0 and k == PAD:
        add_lines(row, scales, W, step, PAD, later)
    elif is_usual_csr(row) and later.count == 0 and k == 2 * PAD:
        add_lines(row, scales, W, step, 2 * PAD, later)
    elif is_usual_csr(row) and is_usual_csr(later):
        add_lines(row, scales, W, step, k, later)
    else:
        add_lines(row, scales, W, step, k, later)


cdef inline Row entries_within(Row row, Size first, Size last, char* room) noexcept nogil:
    """Those of a sparse row in the columns first:last, copied to 12 (row.count + 1) bytes."""
    cdef double* values = <double*>room
    cdef int32_t* indices = <int32_t*>(values + row.count + 1)
    cdef Size p, j, count = 0
    for p in range(row.count):
        j = column_at(row, p)
        values[count], indices[count] = value_at(row, p), <int32_t>j
        count += <size_t>(j - first) < <size_t>(last - first)
    return Row(<char*>values, <char*>indices, count, 1, False, False)


cdef inline void copy_centred(
    floating* out, const stored* x, const double* centre, double scale, Size count
) noexcept nogil:
    cdef Size j
    for j in range(count):
        out[j] = <floating>((x[j] - centre[j]) * scale)


cdef inline void unpack_row(
    Row row, const double* centre, double scale, floating* out, Size columns
) noexcept nogil:
    """out = (row − centre) · scale, dense."""
    cdef Size p, j
    if row.indices == NULL and row.step == 1:
        if row.single:
            copy_centred(out, <const float*>row.values, centre, scale, columns)
        else:
            copy_centred(out, <const double*>row.values, centre, scale, columns)
        return
    if row.count < columns:
        for j in range(columns):
            out[j] = <floating>(-centre[j] * scale)
    for p in range(row.count):
        j = column_at(row, p)
        out[j] = <floating>((value_at(row, p) - centre[j]) * scale)


cdef inline Row column_of(Matrix X, Size j, Size first, Size count) noexcept nogil:
    """A stretch of one column of a dense matrix that is no subset."""
    cdef Row line = row_of(X, first)
    line.values += j * X.column_step * (4 if X.single else 8)
    line.count, line.step = count, X.row_step
    return line


cdef void gather_columns(
    Matrix X, const int64_t* rows, Size count, const double* centre, const double* scales,
    floating* out, Size step,
) noexcept nogil:
    """`gather_rows` for up to 128 rows, of a matrix that lies by columns."""
    cdef floating[PAD * 128] lines
    cdef Size i, j, first
    cdef Row line
    for first in range(0, X.columns, 16):
        for j in range(first, min(first + PAD, X.columns)):
            line = column_of(X, min(j + 4, X.columns - 1), 0, X.rows)
            for i in range(0, count, 8):
                prefetch(line.values + rows[i] * line.step * (4 if line.single else 8))
            line = column_of(X, j, 0, X.rows)
            for i in range(count):
                lines[(j - first) * 128 + i] = <floating>(
                    (value_at(line, rows[i]) - centre[j]) * (scales[i] if scales else 1.0)
                )
        transpose(&lines[0], 128, out + first, step, min(<Size>PAD, X.columns - first), count)


cdef void gather_rows(
    Matrix X, const int64_t* rows, Size count, const double* centre, const double* scales,
    floating* out, Size step,
) noexcept nogil:
    """out[i] = (X[rows[i]] − centre) · scales[i], dense; `scales` may be NULL."""
    cdef Size i
    if lies_by_rows(X):
        for i in range(count):
            if i + 4 < count:
                fetch_row(row_of(X, rows[i + 4]))
            unpack_row(row_of(X, rows[i]), centre, scales[i] if scales else 1.0, out + i * step,
                       X.columns)
        return
    for i in range(0, count, 128):
        gather_columns(X, rows + i, min(count - i, 128), centre, scales + i if scales else NULL,
                       out + i * step, step)
