from libc.stdint cimport int32_t


cdef extern from "simd.hpp" namespace "simd" nogil:
    const int BYTES
    const int REGISTERS
    const bint MULTIPLIES_PAIRS

    cdef cppclass mask[T]:
        pass

    cdef cppclass vec[T]:
        vec operator+(vec) noexcept
        vec operator-(vec) noexcept
        vec operator*(vec) noexcept
        vec operator/(vec) noexcept
        vec operator-() noexcept
        mask[T] operator<(vec) noexcept
        mask[T] operator>(vec) noexcept
        mask[T] operator==(vec) noexcept

    vec[T] splat[T](T x) noexcept
    vec[T] count_from[T](T x) noexcept
    mask[T] first_lanes[T](T count) noexcept
    vec[T] load[T](const T* p) noexcept
    vec[T] load_first[T](const T* p, int count) noexcept
    void store[T](T* p, vec[T] a) noexcept
    void store_first[T](T* p, vec[T] a, int count) noexcept

    vec[T] select[T](mask[T] m, vec[T] a, vec[T] b) noexcept
    vec[T] larger[T](vec[T] a, vec[T] b) noexcept
    vec[T] smaller[T](vec[T] a, vec[T] b) noexcept
    vec[T] magnitude[T](vec[T] a) noexcept
    vec[T] root[T](vec[T] a) noexcept
    unsigned lanes_below[T](vec[T] a, vec[T] b) noexcept

    vec[T] add_product[T](vec[T] total, vec[T] a, vec[T] b) noexcept
    vec[float] as_floats(vec[int32_t] a) noexcept
    vec[int32_t] pair_up(vec[float] low, vec[float] high) noexcept
    vec[float] low_halves(vec[int32_t] pairs) noexcept
    vec[float] high_halves(vec[int32_t] pairs) noexcept

    void transpose_square[T](vec[T]* lines) noexcept
    T first_lane[T](vec[T] a) noexcept
    T lane_sum[T](vec[T] a) noexcept
    T greatest[T](vec[T] a) noexcept
    void add_lane_sums[T](T* p, vec[T] a, vec[T] b, vec[T] c, vec[T] d) noexcept

    vec[T] vexp "simd::exp" [T](vec[T] x) noexcept
    vec[T] vlog "simd::log" [T](vec[T] x) noexcept
    vec[T] exp2_in_range[T](vec[T] x) noexcept
    vec[T] log_in_range[T](vec[T] x) noexcept

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* p) noexcept
    int lowest_bit "__builtin_ctz"(unsigned bits) noexcept
