# Small tools that all loops share.

ctypedef Py_ssize_t Size

# One call can mix precisions: data stored as `stored`, arithmetic done in `floating`.
ctypedef fused stored:
    float
    double

# What a register tile works on. An int32_t holds a pair of 16-bit numbers, or a sum of products.
ctypedef fused number:
    float
    double
    int32_t

ctypedef fused integer:
    int32_t
    int64_t

cdef enum:
    LINE = 64           # bytes in a cache line
    PAD = 16            # lanes of the widest vector; scratch rows are padded to a multiple
    MAX_PARTS = 64
    CACHED_BYTES = 500000  # stay in a core's own cache
    HUGE_BYTES = 4194304
    THREAD_WORK = 60000  # elements read, or the like, that a thread needs to be worth waking


cdef inline Size lanes(const number* _) noexcept nogil:
    return BYTES // sizeof(number)


cdef inline Size ceil_div(Size a, Size b) noexcept nogil:
    return (a + b - 1) // b


cdef inline Size padded(Size count) noexcept nogil:
    return ceil_div(count, PAD) * PAD


cdef inline Size part_start(Size count, Size part, Size parts) noexcept nogil:
    """Where one of `parts` nearly equal ranges starts; always a whole number of vectors in."""
    return min(count, ceil_div(count, PAD) * part // parts * PAD)


cdef inline int threads_for(double work, int threads) noexcept nogil:
    """How many of the threads the work is worth."""
    return <int>max(1.0, min(work / THREAD_WORK, <double>threads))


cdef inline Size parts_for(int threads) noexcept nogil:
    """Enough parts that a late or slow thread can leave some of its share to the others."""
    return 8 * threads if threads > 1 else 1


cdef inline uint64_t next_random(uint64_t* state) noexcept nogil:
    """SplitMix64."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t z = state[0]
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline double next_uniform(uint64_t* state) noexcept nogil:
    return <int64_t>(next_random(state) >> 11) * (1.0 / 9007199254740992.0)


cdef void shuffle(int64_t* items, Size count, uint64_t* state) noexcept nogil:
    cdef Size i, j
    for i in range(count - 1, 0, -1):
        j = <Size>(next_uniform(state) * (i + 1))
        items[i], items[j] = items[j], items[i]


@cython.final
cdef class Scratch:
    """Uninitialised memory in equal slots, one per thread or part, each on its own cache lines."""

    cdef char* memory
    cdef object array  # holds large memory instead: NumPy asks for huge pages, which fault less
    cdef char* first
    cdef Size step

    def __dealloc__(self):
        free(self.memory)

    cdef inline void* at(self, Size slot) noexcept nogil:
        return self.first + slot * self.step


cdef Scratch scratch(Size slots, Size size):
    cdef Scratch made = Scratch.__new__(Scratch)
    made.step = (ceil_div(size, LINE) + 2) * LINE
    if slots * made.step < HUGE_BYTES:
        made.first = made.memory = <char*>malloc(slots * made.step + LINE)
    else:
        made.array = np.empty(slots * made.step + LINE, np.uint8)
        made.first = <char*><size_t>made.array.ctypes.data
    if made.first == NULL:
        raise MemoryError(f"Could not allocate {slots * made.step} bytes of working memory.")
    made.first += LINE - <size_t>made.first % LINE
    return made


def keep_freed_memory():
    """Has the allocator reuse the arrays of one iteration for the next, which spares page faults.

    glibc hands back whatever is larger than the largest block yet freed, up to 32 MB. See
    M_MMAP_THRESHOLD in mallopt(3). This frees such a block, untouched, as any large array would.
    """
    cdef volatile size_t block = <size_t>malloc(31 << 20)
    free(<void*>block)


cdef inline void fill(floating* out, Size count, double value) noexcept nogil:
    cdef Size i
    for i in range(count):
        out[i] = <floating>value


cdef inline double sum_of(const floating* x, Size count) noexcept nogil:
    cdef Size i = 0, width = lanes(x)
    cdef vec[floating] sums = splat(<floating>0)
    while i + width <= count:
        sums = sums + load(x + i)
        i += width
    return lane_sum(sums + load_first(x + i, count - i))


cdef inline double dot(const floating* a, const floating* b, Size count) noexcept nogil:
    cdef Size i = 0, width = lanes(a)
    cdef vec[floating] even = splat(<floating>0), odd = even
    while i + 2 * width <= count:
        even = even + load(a + i) * load(b + i)
        odd = odd + load(a + i + width) * load(b + i + width)
        i += 2 * width
    if i + width <= count:
        even = even + load(a + i) * load(b + i)
        i += width
    return lane_sum(even + odd + load_first(a + i, count - i) * load_first(b + i, count - i))


cdef inline void add_scaled(floating* out, double scale, const stored* x, Size n) noexcept nogil:
    cdef Size i
    cdef floating factor = <floating>scale
    for i in range(n):
        out[i] += factor * <floating>x[i]


cdef void transpose(
    const number* source, Size source_step, number* out, Size out_step, Size rows, Size columns
) noexcept nogil:
    """out[j, i] = source[i, j]."""
    cdef vec[number] square[PAD]
    cdef Size i = 0, j, line, width = lanes(source), height, length
    while i < rows:
        j, height = 0, min(width, rows - i)
        while j < columns:
            length = min(width, columns - j)
            for line in range(width):
                square[line] = load_first(source + (i + min(line, height - 1)) * source_step + j,
                                          length)
            transpose_square(&square[0])
            for line in range(width):
                if line < length:
                    store_first(out + (j + line) * out_step + i, square[line], height)
            j += width
        i += width
