"""What the processor and the OpenMP runtime offer. Built for the baseline, so safe anywhere."""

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
    #ifdef _OPENMP
    #include <omp.h>
    #define HAS_OPENMP 1
    #else
    #define HAS_OPENMP 0
    #define omp_get_max_threads() 1
    #endif
    """
    const bint HAS_AVX2, HAS_AVX512, HAS_OPENMP
    int omp_get_max_threads()


def instruction_sets():
    """The levels that this processor can run, best last."""
    levels = {"baseline": True, "avx2": HAS_AVX2, "avx512": HAS_AVX512}
    return [name for name, runs in levels.items() if runs]


def has_openmp():
    return HAS_OPENMP


def openmp_limit():
    """The thread limit set by OMP_NUM_THREADS or threadpoolctl."""
    return omp_get_max_threads()
