"""What the processor offers. Built for the baseline, so safe anywhere."""

cdef extern from *:
    """
    #if defined(__x86_64__)
    #define HAS(feature) __builtin_cpu_supports(feature)
    #else
    #define HAS(feature) 0
    #endif
    #define HAS_AVX2 (HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2"))
    #define HAS_AVX512 (HAS_AVX2 && HAS("avx512f") && HAS("avx512bw") && HAS("avx512cd") \\
                        && HAS("avx512dq") && HAS("avx512vl"))
    """
    const bint HAS_AVX2, HAS_AVX512


def instruction_sets():
    """The levels that this processor can run, best last."""
    levels = {"baseline": True, "avx2": HAS_AVX2, "avx512": HAS_AVX512}
    return [name for name, runs in levels.items() if runs]
