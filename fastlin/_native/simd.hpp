// A vector as wide as the target allows, and its elementary operations.
// Every loop over such vectors is written in Cython; simd.pxd declares these names there.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#if defined(__SSE2__)
#include <immintrin.h>
#endif

// Register tiles are loops with constant bounds, which unroll only once they are inlined.
#define ALWAYS_INLINE inline __attribute__((always_inline))
#undef CYTHON_INLINE
#define CYTHON_INLINE ALWAYS_INLINE

// Unnamed, so that the linker cannot mix up the builds for different instruction sets.
namespace {
namespace simd {

#if defined(__AVX512F__)
constexpr int BYTES = 64, REGISTERS = 32;
#elif defined(__AVX2__)
constexpr int BYTES = 32, REGISTERS = 16;
#elif defined(__aarch64__)
constexpr int BYTES = 16, REGISTERS = 32;
#else
constexpr int BYTES = 16, REGISTERS = 16;
#endif

template <class T> struct Types {
    using Integer = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
    typedef T Real __attribute__((vector_size(BYTES)));
    typedef Integer Bits __attribute__((vector_size(BYTES)));
    typedef std::make_unsigned_t<Integer> Unsigned __attribute__((vector_size(BYTES)));
};
template <class T> constexpr int LANES = BYTES / sizeof(T);

template <class T> struct mask {
    typename Types<T>::Bits v;
};

template <class T> struct vec {
    typename Types<T>::Real v;
    vec() = default;
    ALWAYS_INLINE vec(typename Types<T>::Real lanes) : v(lanes) {}
    ALWAYS_INLINE vec(T x) : v(x - typename Types<T>::Real{}) {}
    friend ALWAYS_INLINE vec operator+(vec a, vec b) { return a.v + b.v; }
    friend ALWAYS_INLINE vec operator-(vec a, vec b) { return a.v - b.v; }
    friend ALWAYS_INLINE vec operator*(vec a, vec b) { return a.v * b.v; }
    friend ALWAYS_INLINE vec operator/(vec a, vec b) { return a.v / b.v; }
    friend ALWAYS_INLINE vec operator-(vec a) { return -a.v; }
    friend ALWAYS_INLINE mask<T> operator<(vec a, vec b) { return {a.v < b.v}; }
    friend ALWAYS_INLINE mask<T> operator>(vec a, vec b) { return {a.v > b.v}; }
    friend ALWAYS_INLINE mask<T> operator==(vec a, vec b) { return {a.v == b.v}; }
};

template <class T> ALWAYS_INLINE vec<T> splat(T x) { return x; }

template <class T, int... I> ALWAYS_INLINE vec<T> count_from(T x, std::integer_sequence<int, I...>) {
    return x + typename Types<T>::Real{T(I)...};
}
template <class T> ALWAYS_INLINE vec<T> count_from(T x) {
    return count_from(x, std::make_integer_sequence<int, LANES<T>>());
}

template <class T> ALWAYS_INLINE vec<T> select(mask<T> m, vec<T> a, vec<T> b) {
    return m.v ? a.v : b.v;
}

// As on x86, a NaN on either side gives b.
template <class T> ALWAYS_INLINE vec<T> larger(vec<T> a, vec<T> b) {
#if defined(__AVX512F__)
    if constexpr (sizeof(T) == 4) return _mm512_maskz_max_ps(0xffff, a.v, b.v);
    else return _mm512_maskz_max_pd(0xff, a.v, b.v);
#elif defined(__AVX2__)
    if constexpr (sizeof(T) == 4) return _mm256_max_ps(a.v, b.v);
    else return _mm256_max_pd(a.v, b.v);
#else
    return a.v > b.v ? a.v : b.v;
#endif
}
template <class T> ALWAYS_INLINE vec<T> smaller(vec<T> a, vec<T> b) {
#if defined(__AVX512F__)
    if constexpr (sizeof(T) == 4) return _mm512_maskz_min_ps(0xffff, a.v, b.v);
    else return _mm512_maskz_min_pd(0xff, a.v, b.v);
#elif defined(__AVX2__)
    if constexpr (sizeof(T) == 4) return _mm256_min_ps(a.v, b.v);
    else return _mm256_min_pd(a.v, b.v);
#else
    return a.v < b.v ? a.v : b.v;
#endif
}
template <class T> ALWAYS_INLINE vec<T> magnitude(vec<T> a) { return larger(-a, a); }

template <class T> ALWAYS_INLINE vec<T> root(vec<T> a) {
    for (int i = 0; i < LANES<T>; ++i) a.v[i] = std::sqrt(a.v[i]);
    return a;
}

// Bit i is set where a[i] < b[i].
template <class T> ALWAYS_INLINE unsigned lanes_below(vec<T> a, vec<T> b) {
#if defined(__AVX512F__)
    if constexpr (sizeof(T) == 4) return _mm512_cmp_ps_mask(a.v, b.v, _CMP_LT_OQ);
    else return _mm512_cmp_pd_mask(a.v, b.v, _CMP_LT_OQ);
#elif defined(__AVX2__)
    if constexpr (sizeof(T) == 4) return _mm256_movemask_ps((__m256)(a < b).v);
    else return _mm256_movemask_pd((__m256d)(a < b).v);
#else
    unsigned bits = 0;
    for (int i = 0; i < LANES<T>; ++i) bits |= unsigned(a.v[i] < b.v[i]) << i;
    return bits;
#endif
}

// Loads and stores need no alignment. The "first" forms touch only `count` elements, 0 to LANES.

template <class T> ALWAYS_INLINE vec<T> load(const T* p) {
    typedef T Loose __attribute__((vector_size(BYTES), aligned(sizeof(T))));
    return typename Types<T>::Real(*reinterpret_cast<const Loose*>(p));
}

template <class T> ALWAYS_INLINE void store(T* p, vec<T> a) {
    typedef T Loose __attribute__((vector_size(BYTES), aligned(sizeof(T))));
    *reinterpret_cast<Loose*>(p) = a.v;
}

template <class T> ALWAYS_INLINE mask<T> first_lanes(T count) { return count_from(T(0)) < count; }

template <class T> ALWAYS_INLINE vec<T> load_first(const T* p, int count) {
    if (__builtin_constant_p(count) && count == LANES<T>) return load(p);
#if defined(__AVX512F__)
    using Real = typename Types<T>::Real;
    if constexpr (sizeof(T) == 4) return (Real)_mm512_maskz_loadu_ps((1u << count) - 1, p);
    else return _mm512_maskz_loadu_pd((1u << count) - 1, p);
#elif defined(__AVX2__)
    using Real = typename Types<T>::Real;
    __m256i used = (__m256i)first_lanes<T>(count).v;
    if constexpr (sizeof(T) == 4) return (Real)_mm256_maskload_ps((const float*)p, used);
    else return _mm256_maskload_pd(p, used);
#else
    if (count == LANES<T>) return load(p);
    vec<T> a = T(0);
    for (int i = 0; i < LANES<T> - 1; ++i) if (i < count) a.v[i] = p[i];
    return a;
#endif
}

template <class T> ALWAYS_INLINE void store_first(T* p, vec<T> a, int count) {
    if (count == LANES<T>) return store(p, a);  // a masked store is slow to read back
#if defined(__AVX512F__)
    if constexpr (sizeof(T) == 4) _mm512_mask_storeu_ps(p, (1u << count) - 1, (__m512)a.v);
    else _mm512_mask_storeu_pd(p, (1u << count) - 1, a.v);
#else
    for (int i = 0; i < LANES<T> - 1; ++i) if (i < count) p[i] = a.v[i];
#endif
}

// 16-bit integers. x86 multiplies two pairs of them in a lane as fast as it does two floats.

#if defined(__SSE2__)
constexpr bool MULTIPLIES_PAIRS = true;
#else
constexpr bool MULTIPLIES_PAIRS = false;
#endif

ALWAYS_INLINE Types<int32_t>::Real low_shorts(vec<int32_t> a) {
    return (Types<int32_t>::Real)((Types<int32_t>::Unsigned)a.v << 16) >> 16;
}

template <class T> ALWAYS_INLINE vec<T> add_product(vec<T> sum, vec<T> a, vec<T> b) {
    return sum + a * b;
}
// Here a lane of `a` or `b` is a pair, and the product is their dot product.
template <> ALWAYS_INLINE vec<int32_t> add_product(vec<int32_t> sum, vec<int32_t> a, vec<int32_t> b) {
    using Unsigned = Types<int32_t>::Unsigned;  // lanes that are not in use may wrap around
#if defined(__AVX512F__)
    auto products = (Unsigned)_mm512_madd_epi16((__m512i)a.v, (__m512i)b.v);
#elif defined(__AVX2__)
    auto products = (Unsigned)_mm256_madd_epi16((__m256i)a.v, (__m256i)b.v);
#elif defined(__SSE2__)
    auto products = (Unsigned)_mm_madd_epi16((__m128i)a.v, (__m128i)b.v);
#else
    auto products = (Unsigned)(low_shorts(a) * low_shorts(b)) + (Unsigned)((a.v >> 16) * (b.v >> 16));
#endif
    Unsigned total = (Unsigned)sum.v + products;
#if defined(__AVX2__)
    asm volatile("" : "+v"(total));  // or GCC keeps several products at once, and spills a sum
#endif
    return (Types<int32_t>::Real)total;
}

ALWAYS_INLINE vec<float> as_floats(vec<int32_t> a) {
    return __builtin_convertvector(a.v, Types<float>::Real);
}

// Rounds both, and puts them in the low and the high half of each lane.
ALWAYS_INLINE vec<int32_t> pair_up(vec<float> low, vec<float> high) {
    using Unsigned = Types<float>::Unsigned;
    Unsigned a = (Unsigned)(low + 0x3p22f).v, b = (Unsigned)(high + 0x3p22f).v;
    return (Types<int32_t>::Real)((a & 0xffff) | b << 16);
}
ALWAYS_INLINE vec<float> low_halves(vec<int32_t> a) { return as_floats(low_shorts(a)); }
ALWAYS_INLINE vec<float> high_halves(vec<int32_t> a) { return as_floats(a.v >> 16); }

// Lane i of the result is lane i of `a` where bit D of i equals SIDE, else lane i ^ D of `b`.
template <int D, int SIDE, class T, int... I>
ALWAYS_INLINE vec<T> mix(vec<T> a, vec<T> b, std::integer_sequence<int, I...>) {
    return __builtin_shufflevector(a.v, b.v, (bool(I & D) == SIDE ? I : LANES<T> + (I ^ D))...);
}
template <int D, int SIDE, class T> ALWAYS_INLINE vec<T> mix(vec<T> a, vec<T> b) {
    return mix<D, SIDE>(a, b, std::make_integer_sequence<int, LANES<T>>());
}

// Sums neighbours at distance D: those of `a` land in the lanes with bit D clear, b's in the rest.
template <int D, class T> ALWAYS_INLINE vec<T> fold(vec<T> a, vec<T> b) {
    return mix<D, 0>(a, b) + mix<D, 1>(b, a);
}

template <int D = 1, class T> ALWAYS_INLINE vec<T> fold_from(vec<T> a) {
    if constexpr (D >= LANES<T>) return a;
    else return fold_from<2 * D>(fold<D>(a, a));
}

template <class T> ALWAYS_INLINE T first_lane(vec<T> a) { return a.v[0]; }
template <class T> ALWAYS_INLINE T lane_sum(vec<T> a) { return fold_from(a).v[0]; }

template <class T, int D = 1> ALWAYS_INLINE T greatest(vec<T> a) {
    if constexpr (D >= LANES<T>) return a.v[0];
    else return greatest<T, 2 * D>(larger(mix<D, 0>(a, a), mix<D, 1>(a, a)));
}

// Adds the totals of four vectors to p[0], ..., p[3].
template <class T> ALWAYS_INLINE void add_lane_sums(T* p, vec<T> a, vec<T> b, vec<T> c, vec<T> d) {
    vec<T> ab = fold<1>(a, b), cd = fold<1>(c, d);
    if constexpr (LANES<T> == 2) {
        store(p, load(p) + ab);
        store(p + 2, load(p + 2) + cd);
    } else {
        vec<T> sums = fold_from<4>(fold<2>(ab, cd));
        auto four = __builtin_shufflevector(sums.v, sums.v, 0, 1, 2, 3), old = four;
        std::memcpy(&old, p, sizeof old);
        four += old;
        std::memcpy(p, &four, sizeof four);
    }
}

// Transposes a square of LANES vectors in place.
template <class T, int D = 1> ALWAYS_INLINE void transpose_square(vec<T>* lines) {
    if constexpr (D < LANES<T>) {
        for (int i = 0; i < LANES<T>; ++i) {
            if (i & D) continue;
            vec<T> a = lines[i], b = lines[i + D];
            lines[i] = mix<D, 0>(a, b);
            lines[i + D] = mix<D, 1>(b, a);
        }
        transpose_square<T, 2 * D>(lines);
    }
}

template <class T> ALWAYS_INLINE vec<T> horner(vec<T>, vec<T> sum) { return sum; }
template <class T, class... Rest>
ALWAYS_INLINE vec<T> horner(vec<T> x, vec<T> sum, double next, Rest... rest) {
    return horner(x, sum * x + T(next), rest...);
}

template <class T> constexpr int FRACTION_BITS = std::numeric_limits<T>::digits - 1;
template <class T> constexpr int BIAS = std::numeric_limits<T>::max_exponent - 1;
// Adding this rounds to a whole number, which then stands in the low bits.
template <class T> constexpr T ROUNDER = T(3) * (int64_t(1) << (FRACTION_BITS<T> - 1));
// ln 2 in two parts, the first so short that its products with exponents are exact.
template <class T> constexpr T LN2_HIGH = sizeof(T) == 4 ? 0x1.63p-1 : 0x1.62e42feep-1;
template <class T> constexpr T LN2_LOW = 0.693147180559945309417232121458L - LN2_HIGH<T>;
template <> constexpr double LN2_LOW<double> = 1.9082149292705877e-10;

// a · 2ⁿ for whole n, with gradual underflow.
template <class T> ALWAYS_INLINE vec<T> times_power_of_two(vec<T> a, vec<T> n) {
#if defined(__AVX512F__)
    if constexpr (sizeof(T) == 4) return _mm512_maskz_scalef_ps(0xffff, a.v, n.v);
    else return _mm512_maskz_scalef_pd(0xff, a.v, n.v);
#else
    using Real = typename Types<T>::Real;
    using Unsigned = typename Types<T>::Unsigned;
    vec<T> half = n * T(0.5) + ROUNDER<T>, rest = n - (half - ROUNDER<T>) + ROUNDER<T>;
    return a.v * (Real)(((Unsigned)half.v + BIAS<T>) << FRACTION_BITS<T>)
               * (Real)(((Unsigned)rest.v + BIAS<T>) << FRACTION_BITS<T>);
#endif
}

// eʳ for |r| ≤ ½ ln 2, with (eʳ − 1 − r) / r² from its Chebyshev fit.
template <class T> ALWAYS_INLINE vec<T> exp_near_zero(vec<T> r) {
    if constexpr (sizeof(T) == 4)
        return horner<T>(r, 0.00139262508, 0.00836323288, 0.0416665542, 0.166665767, 0.5, 1.0, 1.0);
    else
        return horner<T>(r, 2.5100472505694996e-08, 2.7620201591031547e-07,
                         2.7557268276905696e-06, 2.4801521057868204e-05, 0.00019841269863171557,
                         0.0013888888917367081, 0.008333333333330039, 0.041666666666623824,
                         0.16666666666666669, 0.5000000000000001, 1.0, 1.0);
}

// 2ˣ for results that are normal numbers: the short form that kernels spend their time in.
template <class T> ALWAYS_INLINE vec<T> exp2_in_range(vec<T> x) {
    vec<T> rounded = x + ROUNDER<T>, n = rounded - ROUNDER<T>, r = x - n, power;
    if constexpr (sizeof(T) == 4)
        power = horner<T>(r, 0.00132647272, 0.00967151281, 0.0555073374, 0.240222421, 0.693146978, 1.0);
    else power = exp_near_zero(r * T(0.6931471805599453));
    if constexpr (BYTES == 64) return times_power_of_two(power, n);
    using Unsigned = typename Types<T>::Unsigned;
    return (typename Types<T>::Real)((Unsigned)power.v + ((Unsigned)rounded.v << FRACTION_BITS<T>));
}

// eˣ = 2ⁿ eʳ.
template <class T> ALWAYS_INLINE vec<T> exp(vec<T> x) {
    constexpr T limit = sizeof(T) == 4 ? 105 : 746;
    x = smaller<T>(limit, larger<T>(-limit, x));
    vec<T> n = (x * T(1.4426950408889634) + ROUNDER<T>) - ROUNDER<T>;
    return times_power_of_two(exp_near_zero(x - n * LN2_HIGH<T> - n * LN2_LOW<T>), n);
}

// log x = e ln 2 + log(1 + f), where log(1 + f) = 2 atanh(s) with s = f / (2 + f).
// x must be finite, positive and normal.
template <class T> ALWAYS_INLINE vec<T> log_in_range(vec<T> x, vec<T> exponent = T(0)) {
    using Real = typename Types<T>::Real;
    using Unsigned = typename Types<T>::Unsigned;
    Unsigned root_half = (Unsigned)splat(T(0.7071067811865476)).v, one = (Unsigned)splat(T(1)).v;
    Unsigned biased = ((Unsigned)x.v + (one - root_half)) >> FRACTION_BITS<T>;
    vec<T> f = (Real)((Unsigned)x.v + one - (biased << FRACTION_BITS<T>)) - T(1);
    vec<T> e = exponent + ((Real)(biased + (Unsigned)splat(ROUNDER<T>).v) - (ROUNDER<T> + BIAS<T>));
    vec<T> s = f / (f + T(2)), z = s * s, series = T(2. / 11);
    if constexpr (sizeof(T) == 8)
        series = horner<T>(z, 2. / 21, 2. / 19, 2. / 17, 2. / 15, 2. / 13, 2. / 11);
    series = z * horner<T>(z, series, 2. / 9, 2. / 7, 2. / 5, 2. / 3);
    return e * LN2_HIGH<T> + (f - (s * (f - series) - e * LN2_LOW<T>));
}

template <class T> ALWAYS_INLINE vec<T> log(vec<T> x) {
    using limits = std::numeric_limits<T>;
    mask<T> subnormal = x < limits::min();
    vec<T> y = log_in_range(select(subnormal, x * T(0x1p64), x), select<T>(subnormal, -64, 0));
    y = select<T>(x > T(0), y, select<T>(x == T(0), -limits::infinity(), limits::quiet_NaN()));
    return select(x == limits::infinity(), x, y);
}

}  // namespace simd
}  // namespace
