# Sums of kernel values: the decision function of a kernel model.
#
# Uses core/tiles.pxi: combine.
# Uses core/matrix.pxi: Matrix.
# Uses kernel/kernels.pxi: BATCH, close_panel, kernel_values, KernelPlan, load_sources, open_panel,
#     Panel, panel_width, Sources, Targets.

@cython.final
cdef class KernelSums:
    """Σ over the sources s of group g of coefficients[r, s] K(s, target), for every g and r.

    Group g is rows[starts[g]:starts[g + 1]] of X, and `coefficients` is outputs × sources.
    """

    cdef KernelPlan kernel
    cdef Sources sources
    cdef const int64_t[::1] rows, starts
    cdef const float[:, ::1] singles
    cdef const double[:, ::1] doubles
    cdef Size outputs

    def __init__(self, KernelPlan kernel, Matrix X, rows, starts, coefficients, int threads):
        self.kernel = kernel
        self.rows = rows
        self.starts = starts
        self.outputs = len(coefficients)
        self.sources = Sources(kernel, X, len(rows))
        if not len(rows):
            self.sources.count = 0
        elif kernel.single:
            self.singles = np.ascontiguousarray(coefficients, np.float32)
            load_sources(self.sources, &self.rows[0], len(rows), threads, <float*>NULL)
        else:
            self.doubles = np.ascontiguousarray(coefficients, np.float64)
            load_sources(self.sources, &self.rows[0], len(rows), threads, <double*>NULL)
        if kernel.compress:
            self.sources.close_up()

    def __call__(self, Matrix X, const int64_t[::1] rows, int threads):
        """The sums for X[rows], as groups × outputs × rows."""
        cdef Size count = rows.shape[0], width = self.kernel.width
        result = np.zeros((self.starts.shape[0] - 1, self.outputs, count))
        if count == 0 or self.sources.count == 0:
            return result
        cdef double[:, :, ::1] out = result
        cdef double entry_cost = (16.0 + self.sources.step) / (2 * lanes(<float*>NULL))
        threads = threads_for(count * self.sources.count * entry_cost, threads)
        threads = threads if count > width else 1
        cdef Targets targets = Targets(self.kernel, X, False, threads)
        targets.aim_at(&rows[0], count)
        cdef Scratch room = scratch(threads, (BATCH + self.outputs) * width * self.kernel.item)
        with nogil:
            if self.kernel.single:
                parallel_for(targets.panels(), threads, sum_panel[float], self, targets,
                             &self.singles[0, 0], room, &out[0, 0, 0])
            else:
                parallel_for(targets.panels(), threads, sum_panel[double], self, targets,
                             &self.doubles[0, 0], room, &out[0, 0, 0])
        return result


cdef void sum_panel(
    KernelSums job, Targets targets, const floating* coefficients, Scratch room, double* out,
    Part part,
) noexcept nogil:
    cdef floating* values = <floating*>room.at(part.thread)
    cdef Panel panel = open_panel(targets, part.index, part.thread, values)
    cdef Size width = panel_width(values), sources = job.sources.count
    cdef Size group = 0, first = 0, batch = 0, batch_end = 0, last, pending = 0, r
    cdef floating* sums = values + BATCH * width
    out += part.index * width
    fill(sums, job.outputs * width, 0)
    while first < sources:
        if first == batch_end:
            batch = first
            batch_end = min(first + BATCH, sources)
            kernel_values(job.sources, batch, batch_end - batch, targets, panel, values)
        while job.starts[group + 1] <= first:
            group += 1
        last = min(batch_end, job.starts[group + 1])
        combine(sums, width, coefficients + first, sources, 1, values + (first - batch) * width,
                width, job.outputs, last - first, width)
        pending += last - first
        first = last
        if last == job.starts[group + 1] or pending >= 4 * BATCH:  # move on into float64
            for r in range(job.outputs):
                add_scaled(out + (group * job.outputs + r) * targets.count, 1.0, sums + r * width,
                           panel.count)
            fill(sums, job.outputs * width, 0)
            pending = 0
    close_panel(targets, panel)
