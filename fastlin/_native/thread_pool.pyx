"""Holds the pool of threads that all compiled modules share."""

cdef extern from "thread_pool.hpp" namespace "thread_pool" nogil:
    void start() except +
    void grow(int count) noexcept
    void run(Py_ssize_t parts, int threads, Task task, void* context) noexcept

cdef extern from *:
    """
    // The symbol by which threadpoolctl tells this library from others of the same name.
    extern "C" __attribute__((visibility("default"))) void fastlin_thread_pool() {}
    """

start()


cdef void run_parts(Py_ssize_t parts, int threads, Task task, void* context) noexcept nogil:
    run(parts, threads, task, context)


def start_workers(int count):
    """Starts workers ahead of need. They may use the cores that the calling thread may."""
    with nogil:
        grow(count)
