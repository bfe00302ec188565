# Decimal text to the nearest float64, by one 64-bit multiplication (Eisel and Lemire's idea).

from cpython.conversion cimport PyOS_string_to_double
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

cdef extern from *:
    ctypedef unsigned long long uint128_t "unsigned __int128"
    int leading_zeros "__builtin_clzll"(uint64_t) nogil

cdef enum:
    MAX_DIGITS = 19  # as many as always fit in 64 bits
    MAX_POWER = 280  # further out a result may be subnormal or infinite

# 10^p ≈ POWER_MANTISSA × 2^POWER_EXPONENT at index p + MAX_POWER: 64 bits, rounded down.
cdef uint64_t POWER_MANTISSA[2 * MAX_POWER + 1]
cdef int POWER_EXPONENT[2 * MAX_POWER + 1]


cdef tabulate_powers():
    cdef object one = 1, ten = 10  # Python's integers, which never overflow
    guard_bits = 4 * MAX_POWER + 64
    for index in range(2 * MAX_POWER + 1):
        power = (one << guard_bits) * ten ** index // ten ** <int>MAX_POWER
        excess = power.bit_length() - 64
        POWER_MANTISSA[index] = power >> excess
        POWER_EXPONENT[index] = excess - guard_bits


tabulate_powers()


cdef inline bint is_digit(char c) noexcept nogil:
    return <unsigned char>(c - c'0') < 10


cdef inline const char* read_digits(const char* p, uint64_t* total) noexcept nogil:
    """Appends the digits at p to `total`, which may wrap around. Returns their end."""
    cdef uint64_t value = total[0]
    while is_digit(p[0]):
        value = 10 * value + <uint64_t>(p[0] - c'0')
        p += 1
    total[0] = value
    return p


cdef inline const char* read_eights(
    const char* p, const char* end, uint64_t* total
) noexcept nogil:
    """Appends digits to `total` eight at a time, while there are so many. Returns their end."""
    cdef uint64_t word, ones = 0x0101010101010101ULL
    while end - p >= 8:
        word = little_endian_word(p) - ones * c'0'
        if (word | (word + ones * 118)) & (ones * 128):  # a byte is not in 0..9
            break
        word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FFULL
        word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFFULL
        word = (word * 10000 + (word >> 32)) & 0xFFFFFFFFULL
        total[0] = total[0] * 100000000 + word
        p += 8
    return p


cdef inline uint64_t little_endian_word(const char* p) noexcept nogil:
    cdef uint64_t word = 0
    cdef int i
    for i in range(8):  # compiles to one load
        word |= <uint64_t><unsigned char>p[i] << (8 * i)
    return word


cdef inline const char* read_decimal(const char* p, const char* end, double* value) noexcept nogil:
    """Reads a number like -1.5e3 and returns its end, or NULL if there is none at p.

    The text must end, just before `end`, in a byte that is no part of a number.
    """
    cdef bint negative = p[0] == c'-'
    p += negative | (p[0] == c'+')
    cdef const char* start = p
    cdef uint64_t digits = 0
    p = read_digits(p, &digits)
    cdef int64_t n_digits = p - start, power = 0
    cdef const char* fraction = p + 1
    if p[0] == c'.':
        p = read_digits(read_eights(fraction, end, &digits), &digits)
        power = fraction - p
        n_digits -= power
    if n_digits == 0:
        return NULL

    cdef int64_t n_dropped = 0
    if n_digits > MAX_DIGITS:
        n_dropped = keep_leading_digits(start, p, &digits)
    if p[0] == c'e' or p[0] == c'E':
        p = add_exponent(p + 1, &power)
        if p == NULL:
            return NULL

    if not round_quickly(digits, power + n_dropped, n_dropped > 0, value):
        value[0] = round_slowly(start)
    value[0] *= 1 - 2 * negative
    return p


cdef int64_t keep_leading_digits(const char* p, const char* end, uint64_t* digits) noexcept nogil:
    """Sets `digits` to the first 19 significant ones. Returns how many follow those."""
    cdef int64_t n_dropped = 0
    digits[0] = 0
    while p < end:
        if is_digit(p[0]):
            if digits[0] < 1000000000000000000ULL:
                digits[0] = 10 * digits[0] + <uint64_t>(p[0] - c'0')
            else:
                n_dropped += 1
        p += 1
    return n_dropped


cdef inline const char* add_exponent(const char* p, int64_t* power) noexcept nogil:
    cdef bint negative = p[0] == c'-'
    p += negative | (p[0] == c'+')
    if not is_digit(p[0]):
        return NULL
    cdef int64_t exponent = 0
    while is_digit(p[0]):
        exponent = min(10 * exponent + (p[0] - c'0'), 1LL << 50)
        p += 1
    power[0] += -exponent if negative else exponent
    return p


cdef inline bint round_quickly(
    uint64_t digits, int64_t power, bint truncated, double* value
) noexcept nogil:
    """Sets `value` to the float nearest to digits × 10^power, if 64 bits can tell which it is."""
    if digits == 0:
        value[0] = 0
        return True
    if power < -MAX_POWER or power > MAX_POWER:
        return False
    cdef int shift = leading_zeros(digits)
    cdef uint64_t product = (<uint128_t>(digits << shift) * POWER_MANTISSA[power + MAX_POWER]) >> 64
    cdef int n_spare = 10 + <int>(product >> 63)  # the bits below the 53 that are kept
    cdef uint64_t half = 1ULL << (n_spare - 1)

    # The true product is up to 2 greater, and 16 more if digits were dropped. That matters
    # only when it may reach the midpoint between two floats.
    cdef uint64_t below_midpoint = half - (product & (2 * half - 1))
    if below_midpoint <= (18U if truncated else 2U):
        return False

    # The mantissa's leading 1, and any carry from rounding, add to the exponent's bits.
    cdef uint64_t mantissa = ((product >> (n_spare - 1)) + 1) >> 1
    cdef uint64_t exponent = POWER_EXPONENT[power + MAX_POWER] + 64 - shift + n_spare + 1074
    cdef uint64_t bits = (exponent << 52) + mantissa
    memcpy(value, &bits, 8)
    return True


cdef double round_slowly(const char* start) noexcept with gil:
    """Python's own conversion, which unlike strtod ignores the locale."""
    cdef char* end
    return PyOS_string_to_double(start, &end, NULL)
