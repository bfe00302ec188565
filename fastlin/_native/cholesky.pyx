"""Factors and solves with stacks of Hessians, through LAPACK, several at a time.

Only upper triangles are used; to LAPACK, which reads by columns, they are the lower ones.
"""

from cython cimport floating
from scipy.linalg.cython_blas cimport dgemm, dtrsm, dtrsv, sgemm, strsm, strsv
from scipy.linalg.cython_lapack cimport dpotrf, dpotrs, spotrf, spotrs

import numpy as np

include "parallel.pxi"

cdef enum:
    PANEL = 96  # columns, where threads share a factor


cdef int factor_block(floating* H, int size, int step) noexcept nogil:
    cdef int failed
    if floating is float:
        spotrf("L", &size, H, &step, &failed)
    else:
        dpotrf("L", &size, H, &step, &failed)
    return failed


cdef int factor_by_panels(floating* H, int size, int threads) noexcept nogil:
    """Right-looking: Golub and Van Loan, "Matrix Computations", section 4.2.9."""
    cdef int left = size, failed = factor_block(H, PANEL, size)
    while left > PANEL and not failed:
        left -= PANEL
        parallel_for(min(threads, 1 + left // PANEL), threads, solve_below[floating], H, left, size)
        parallel_for((left - 1) // PANEL + 1, threads, update_panel[floating], H, left, size,
                     &failed)
        H += <Py_ssize_t>PANEL * (size + 1)
    return failed


cdef void solve_below(floating* H, int left, int step, Part part) noexcept nogil:
    """For some of the rows that are left below the diagonal block H."""
    cdef int width = PANEL, rows = part.stop(left) - part.start(left)
    cdef floating one = 1
    cdef floating* below = H + PANEL + part.start(left)
    if floating is float:
        strsm("R", "L", "T", "N", &rows, &width, &one, H, &step, below, &step)
    else:
        dtrsm("R", "L", "T", "N", &rows, &width, &one, H, &step, below, &step)


cdef void update_panel(floating* H, int left, int step, int* failed, Part part) noexcept nogil:
    """Takes the panel at H off a later one. The next then has its diagonal block factored."""
    cdef Py_ssize_t first = PANEL * (part.index + 1)
    cdef int depth = PANEL, rows = left + PANEL - first, width = min(depth, rows)
    cdef floating one = 1, minus = -1
    cdef floating* L = H + first
    cdef floating* out = L + first * step
    if floating is float:
        sgemm("N", "T", &rows, &width, &depth, &minus, L, &step, L, &step, &one, out, &step)
    else:
        dgemm("N", "T", &rows, &width, &depth, &minus, L, &step, L, &step, &one, out, &step)
    if part.index == 0:
        failed[0] = factor_block(out, width, step)


cdef double factor_one(
    floating* H, int size, const double* ridge, double damping, double* diagonal, int threads
) noexcept nogil:
    cdef int failed
    cdef Py_ssize_t j, step = size + 1
    cdef double smallest = 1, pivot
    for j in range(size):
        # A variable that nothing depends on has no gradient either; any pivot will do.
        diagonal[j] = max(H[j * step] + ridge[j], ridge[j] / 2) * (1 + damping) or 1
        H[j * step] = <floating>diagonal[j]
    if threads > 1 and size > 3 * PANEL:
        failed = factor_by_panels(H, size, threads)
    else:
        failed = factor_block(H, size, size)
    for j in range(size):
        pivot = <double>H[j * step] * H[j * step] / diagonal[j]
        if failed or not pivot > 0:
            return 0
        smallest = min(smallest, pivot)
    return smallest


def factor(floating[:, :, ::1] stack, const double[::1] ridge, double damping, int threads):
    """Replaces each H by the Cholesky factor of H + ridge, its diagonal times 1 + damping.

    Returns the smallest pivot as a share of its diagonal entry, or 0 if a factor does not exist.
    """
    cdef Py_ssize_t g, size = stack.shape[1]
    cdef double[:, ::1] room = np.empty((stack.shape[0], size + 1))
    cdef int within = threads // max(stack.shape[0], 1)
    threads = threads if size > 48 else 1
    with nogil:
        parallel_for(stack.shape[0], threads, factor_part[floating], stack, &ridge[0], damping,
                     room, within)
    cdef double smallest = 1
    for g in range(stack.shape[0]):
        smallest = min(smallest, room[g, size])
    return smallest


cdef void factor_part(
    floating[:, :, ::1] stack, const double* ridge, double damping, double[:, ::1] room,
    int threads, Part part,
) noexcept nogil:
    cdef Py_ssize_t g = part.index, size = stack.shape[1]
    room[g, size] = factor_one(&stack[g, 0, 0], size, ridge, damping, &room[g, 0], threads)


cdef void solve_some(floating* L, int size, floating* x, int count) noexcept nogil:
    cdef int one = 1, status
    if floating is float:
        if count > 1:
            spotrs("L", &size, &count, L, &size, x, &size, &status)
        else:
            strsv("L", "N", "N", &size, L, &size, x, &one)
            strsv("L", "T", "N", &size, L, &size, x, &one)
    elif count > 1:
        dpotrs("L", &size, &count, L, &size, x, &size, &status)
    else:
        dtrsv("L", "N", "N", &size, L, &size, x, &one)
        dtrsv("L", "T", "N", &size, L, &size, x, &one)


def solve(floating[:, :, ::1] factors, floating[:, ::1] lines, int threads):
    """Solves in place for each line: with its own factor, or with the only one."""
    cdef Py_ssize_t size = lines.shape[1], count = lines.shape[0]
    threads = threads if count > 1 and count * size * size > 200000 else 1
    cdef Py_ssize_t parts = min(threads, count) if factors.shape[0] == 1 else count
    with nogil:
        parallel_for(parts, threads, solve_part[floating], factors, lines)


cdef void solve_part(floating[:, :, ::1] factors, floating[:, ::1] lines, Part part) noexcept nogil:
    cdef Py_ssize_t g = part.index if factors.shape[0] > 1 else 0
    cdef Py_ssize_t first = part.start(lines.shape[0]), last = part.stop(lines.shape[0])
    solve_some(&factors[g, 0, 0], lines.shape[1], &lines[first, 0], last - first)


def couple(const floating[:, :, ::1] pairs, Py_ssize_t k, const double[::1] ridge):
    """The softmax Hessian, Σ over c < d of (e_c − e_d)(e_c − e_d)ᵀ ⊗ pairs[c, d], as a stack.

    Unless `ridge` is None, the result is ready for `factor` with that ridge. The ridge then does
    not act on a shift common to all classes, which is pinned instead by stiffening one class.
    """
    cdef Py_ssize_t c, d, i, j, stiffest, pair = 0, n = pairs.shape[1]
    cdef floating entry
    result = np.zeros((1, k * n, k * n), np.float32 if floating is float else np.float64)
    cdef floating[:, :, ::1] H = result
    with nogil:
        for c in range(k):
            for d in range(c + 1, k):
                for i in range(n):
                    for j in range(i, n):
                        entry = pairs[pair, i, j]
                        H[0, c * n + i, c * n + j] += entry
                        H[0, d * n + i, d * n + j] += entry
                        H[0, c * n + i, d * n + j] = -entry
                    for j in range(i):
                        H[0, c * n + i, d * n + j] = -pairs[pair, j, i]
                pair += 1
    if ridge is None:
        return result
    for j in range(n):
        stiffest = 0
        for c in range(k):
            for d in range(c, k):
                H[0, c * n + j, d * n + j] -= ridge[j] / k
            if H[0, c * n + j, c * n + j] > H[0, stiffest * n + j, stiffest * n + j]:
                stiffest = c
        i = stiffest * n + j
        H[0, i, i] += H[0, i, i] + ridge[j]
    return result
