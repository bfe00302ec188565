cdef extern from "parallel.hpp" namespace "parallel" nogil:
    cdef cppclass Part:
        Py_ssize_t index, count
        int thread
        Py_ssize_t start(Py_ssize_t items) noexcept
        Py_ssize_t stop(Py_ssize_t items) noexcept

    ctypedef void (*Task)(void* context, Part part) noexcept


cdef void run_parts(Py_ssize_t parts, int threads, Task task, void* context) noexcept nogil
