# The one way in which compiled code uses threads:
#
#     with nogil:
#         parallel_for(parts, threads, function, a, b, ...)
#
# calls function(a, b, ..., part) once for each part, in any order, and returns when all are done.
# `function` is noexcept nogil: a cdef function, a fused one as `name[floating]`, or a method as
# `Class.name` followed by the instance. The C++ compiler checks its arguments. A `Part` has:
#
#     index, count      which of how many parts it is
#     start(n), stop(n) its share of n items
#     thread            below `threads`, and held by no other running part: an index for scratch
#
# Any thread may take any part. So for results to repeat, sums are kept by `index`, not `thread`.

from fastlin._native.thread_pool cimport Part, Task, run_parts


cdef extern from "parallel.hpp" namespace "parallel" nogil:
    void (*run_on_pool)(Py_ssize_t, int, Task, void*) noexcept
    void parallel_for[T, A](Py_ssize_t, int, T, A) noexcept
    void parallel_for[T, A, B](Py_ssize_t, int, T, A, B) noexcept
    void parallel_for[T, A, B, C](Py_ssize_t, int, T, A, B, C) noexcept
    void parallel_for[T, A, B, C, D](Py_ssize_t, int, T, A, B, C, D) noexcept
    void parallel_for[T, A, B, C, D, E](Py_ssize_t, int, T, A, B, C, D, E) noexcept
    void parallel_for[T, A, B, C, D, E, F](Py_ssize_t, int, T, A, B, C, D, E, F) noexcept
    void parallel_for[T, A, B, C, D, E, F, G](Py_ssize_t, int, T, A, B, C, D, E, F, G) noexcept
    void parallel_for[T, A, B, C, D, E, F, G, H](
        Py_ssize_t, int, T, A, B, C, D, E, F, G, H
    ) noexcept

run_on_pool = run_parts
