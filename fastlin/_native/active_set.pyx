"""Minimises  g·(x − x₀) + ½ (x − x₀)ᵀH(x − x₀) + Σ l1ⱼ|xⱼ|  exactly, however collinear H is.

This is the active-set method of Osborne, Presnell and Turlach ("A new approach to variable
selection in least squares problems", 2000). With the signs of the active variables held, the
minimiser is a Newton step away. A variable that meets zero on the way leaves; once a step is taken
whole, those whose slope exceeds their l1 enter. The Cholesky factor follows each change in O(s²).
"""

from libc.math cimport copysign, fabs, hypot, isfinite, sqrt
from libc.string cimport memmove
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector
from scipy.linalg.cython_blas cimport daxpy, ddot, drot, dtrsv
from scipy.linalg.cython_lapack cimport dpotrf

cimport cython

import numpy as np

cdef double SMALLEST_PIVOT = 1e-14  # as a share of its diagonal entry; less is rounding error


@cython.final
cdef class ActiveSet:
    """Works in place on x and on the smooth part's `slopes` at x."""

    cdef const double[:, ::1] H
    cdef const double[::1] l1
    cdef double[::1] x, slopes
    cdef double[::1] signs, slopes_x, step, residual  # `slopes` are up to date as of `slopes_x`
    cdef double[:, ::1] U  # UᵀU is H over the active variables; to BLAS it is a lower triangle
    cdef vector[int] active
    cdef int size

    def __init__(self, H, slopes, x, l1):
        self.H, self.slopes, self.x, self.l1, self.size = H, slopes, x, l1, len(x)
        self.signs, self.slopes_x = np.sign(x), x.copy()
        self.step, self.residual = np.empty((2, len(x)))
        self.U = np.empty(H.shape)
        self.active = np.flatnonzero((x != 0) | (l1 == 0)).tolist()
        with nogil:
            self.factor()

    def run(self, double most_changes):
        """Returns whether the minimiser was reached within so many changes of the active set."""
        cdef double changes = 0
        cdef int entered
        cdef bint moved = True
        with nogil:
            while changes <= most_changes:
                changes += self.descend(most_changes - changes)
                # If all that entered have left again at once, they did so by rounding alone.
                moved = self.update_slopes() or changes == 0
                entered = self.admit() if moved and changes <= most_changes else 0
                if not entered:
                    break
                changes += entered
        return changes <= most_changes

    cdef void factor(self) noexcept nogil:
        cdef int a, b, failed = 1, count = self.active.size()
        cdef double damping = 0
        while count and failed and damping < 1e3:
            for a in range(count):
                for b in range(a, count):
                    self.U[a, b] = self.H[self.active[a], self.active[b]]
                self.U[a, a] *= 1 + damping
            dpotrf("L", &count, &self.U[0, 0], &self.size, &failed)
            damping = 30 * damping or SMALLEST_PIVOT

    cdef void solve(self, char* transposed, double* line) noexcept nogil:
        cdef int one = 1, count = self.active.size()
        dtrsv("L", transposed, "N", &count, &self.U[0, 0], &self.size, line, &one)

    cdef int descend(self, double most_changes) noexcept nogil:
        """Newton steps until one is taken whole. Returns how many variables left."""
        cdef int a, j, count, blocking, left = 0, one = 1
        cdef double length
        for a in range(<int>self.active.size()):
            j = self.active[a]
            self.residual[a] = -(self.slopes[j] + self.l1[j] * self.signs[j])
        while left <= most_changes:
            count, blocking, length = self.active.size(), -1, 1
            memmove(&self.step[0], &self.residual[0], 8 * count)
            self.solve("N", &self.step[0])
            self.solve("T", &self.step[0])
            if not isfinite(ddot(&count, &self.step[0], &one, &self.step[0], &one)):
                break
            for a in range(count):
                j = self.active[a]
                if self.l1[j] and -self.signs[j] * self.step[a] * length > fabs(self.x[j]):
                    blocking, length = a, fabs(self.x[j] / self.step[a])
            for a in range(count):
                self.x[self.active[a]] += length * self.step[a]
                self.residual[a] *= 1 - length
            if blocking < 0:
                break
            self.x[self.active[blocking]] = 0
            self.remove(blocking)
            left += 1
        return left

    cdef void remove(self, int place) noexcept nogil:
        """Deletes a column of U, and restores its triangle by Givens rotations."""
        cdef int a, first, length, one = 1, count = self.active.size()
        cdef double norm, cosine, sine
        self.signs[self.active[place]] = 0
        self.active.erase(self.active.begin() + place)
        for a in range(place, count - 1):
            self.residual[a] = self.residual[a + 1]
        for a in range(count):
            first = max(place, a - 1)
            memmove(&self.U[a, first], &self.U[a, first] + 1, 8 * (count - 1 - first))
        for a in range(place, count - 1):
            norm, length = hypot(self.U[a, a], self.U[a + 1, a]), count - 1 - a
            cosine, sine = self.U[a, a] / norm, self.U[a + 1, a] / norm
            drot(&length, &self.U[a, a], &one, &self.U[a + 1, a], &one, &cosine, &sine)

    cdef double append(self, int j) noexcept nogil:
        """Returns the new pivot, as a share of its diagonal entry."""
        cdef int a, one = 1, count = self.active.size()
        cdef double* column = &self.step[0]
        for a in range(count):
            column[a] = self.H[j, self.active[a]]
        self.solve("N", column)
        for a in range(count):
            self.U[a, count] = column[a]
        cdef double pivot = 1 - ddot(&count, column, &one, column, &one) / self.H[j, j]
        self.U[count, count] = sqrt(max(pivot, SMALLEST_PIVOT) * self.H[j, j])
        self.signs[j] = copysign(1, -self.slopes[j])
        self.active.push_back(j)
        return pivot

    cdef bint update_slopes(self) noexcept nogil:
        """Returns whether x had changed."""
        cdef int j, one = 1
        cdef double change
        cdef bint changed = False
        for j in range(self.size):
            change, self.slopes_x[j] = self.x[j] - self.slopes_x[j], self.x[j]
            if change:
                daxpy(&self.size, &change, <double*>&self.H[j, 0], &one, &self.slopes[0], &one)
                changed = True
        return changed

    cdef int admit(self) noexcept nogil:
        """Lets in the few variables that promise most. Returns how many."""
        cdef vector[pair[double, int]] promises
        cdef int j, place
        cdef double excess
        for j in range(self.size):
            excess = fabs(self.slopes[j]) - self.l1[j]
            if self.l1[j] and not self.signs[j] and excess > 1e-11 * self.l1[j]:
                promises.push_back(pair[double, int](-excess * excess / self.H[j, j], j))
        sort(promises.begin(), promises.end())
        cdef int entered = min(promises.size(), 1 + self.active.size() // 32)
        for place in range(entered):
            # A column that the others span must push one of them out before the next can enter.
            if not self.append(promises[place].second) > 1e-8:
                return place + 1
        return entered
