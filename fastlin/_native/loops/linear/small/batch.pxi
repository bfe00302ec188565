# The outputs of a small problem, solved side by side with their results in arrays.
#
# Uses core/matrix.pxi: Matrix.
# Uses linear/losses.pxi: HINGE, SOFTMAX_LOSS, SQUARED_HINGE.
# Uses linear/row_losses.pxi: RowLosses.
# Uses linear/small/design.pxi: SmallDesign.
# Uses linear/small/solver.pxi: SMALL_STEPS, SmallSolver.
# Uses linear/small/newton.pxi: SmallNewton.
# Uses linear/small/interior_point.pxi: SmallHinge.

@cython.final
cdef class SmallBatch:
    """One problem for each output, or one in all for the softmax.

    `theta` holds the start, for the centred design, and then the result. Beside it are its
    `scores`, the `slopes` of a dual point with their `gradient`.
    The rows of no weight get scores of zero. The hinges go to the interior point method at once if
    there is no `patience`; or else once Newton's method has failed, or made so many short steps.
    """

    cdef readonly object theta, scores, slopes, gradient
    cdef readonly Size problems
    cdef double[:, ::1] theta_view, scores_view, slopes_view, gradient_view
    cdef vector[int] steps
    cdef vector[double] losses, history  # each problem's, and its objective after each step
    cdef SmallDesign A
    cdef RowLosses rows
    cdef const double[::1] l2, l1
    cdef const double[:, :] bounds
    cdef double patience
    cdef bint is_ahead  # whether `solve_side_by_side` has done the work of the next `solve`
    cdef list solvers  # one for each thread
    cdef vector[void*] solver_of

    def __init__(self, SmallDesign A, RowLosses rows, l2, l1, bounds, theta, double patience):
        if not theta.shape == (rows.k, A.variables) == (rows.k, len(l2)) == (rows.k, len(l1)):
            raise ValueError("The start and the penalty do not match the design.")
        self.A, self.rows, self.l2, self.l1, self.solvers = A, rows, l2, l1, []
        self.bounds, self.patience = bounds, patience
        self.problems = 1 if rows.loss == SOFTMAX_LOSS else rows.k
        self.theta_view = self.theta = theta
        self.scores_view = self.scores = np.zeros((rows.k, rows.targets.shape[0]))
        self.slopes_view = self.slopes = np.zeros((rows.k, rows.targets.shape[0]))
        self.gradient_view = self.gradient = np.zeros((rows.k, A.variables))
        self.history.resize(self.problems * SMALL_STEPS)
        self.steps.resize(self.problems)
        self.losses.resize(self.problems)

    def solve(self, Size first, Size last, double tol, double settled, double most_steps,
              int threads, watch):
        """Solves some of the problems. Returns their loss, the most steps that any took, and
        whether all have a dual point that should prove `tol`.

        A `watch` is for one problem with long steps. The threads then share each step, and it is
        called between steps to say whether to stop.
        """
        cdef SmallSolver solver
        cdef Size problem
        cdef int steps = <int>min(most_steps, <double>SMALL_STEPS)
        last = min(last, self.problems)
        cdef int within = 1 if watch is None else threads
        threads = min(threads, last - first)
        if not self.is_ahead:
            self.prepare(threads, within, tol, settled, watch)
            with nogil:
                parallel_for(last - first, threads, SmallBatch.solve_one, self, first, steps)
        self.is_ahead &= last < self.problems
        for solver in self.solvers:
            if solver.error is not None:
                raise solver.error
        loss, steps, proved = 0.0, 0, True
        for problem in range(first, last):
            loss += self.losses[problem]
            proved &= self.steps[problem] >= 0
            steps = max(steps, self.steps[problem], -1 - self.steps[problem])
        return loss, steps, proved

    def values(self, Size steps):
        """The objective after each of the first steps, summed over the problems."""
        cdef Size problem
        cdef vector[double] sums = vector[double](steps)
        for problem in range(self.problems):
            add_scaled(sums.data(), 1.0, &self.history[problem * SMALL_STEPS], steps)
        return sums

    @property
    def squared_slopes(self):
        cdef const double* slopes = &self.slopes_view[0, 0]
        return dot(slopes, slopes, self.slopes_view.shape[0] * self.slopes_view.shape[1])

    cdef void prepare(self, int solvers, int threads, double tol, double settled, watch) except *:
        cdef SmallSolver solver
        while len(self.solvers) < solvers:
            self.solvers.append(self.new_solver())
            self.solver_of.push_back(<void*>self.solvers[len(self.solvers) - 1])
        for solver in self.solvers:
            solver.tol, solver.settled, solver.watch = tol, settled, watch
            solver.threads = solver.factor.threads = threads

    cdef SmallSolver new_solver(self):
        cdef Size k = self.rows.k // self.problems, step = self.A.step
        cdef bint hinged = self.rows.loss in (HINGE, SQUARED_HINGE) and self.bounds is None
        hinged = hinged and sum_of(&self.l1[0], self.A.variables) == 0
        cdef SmallNewton newton = SmallHinge() if hinged else SmallNewton()
        newton.pose(self.A, self.rows.loss, k, self.l2, self.l1, self.bounds, self.rows.weighted)
        newton.curvature = newton.new(newton.cells + newton.size)
        if self.rows.labelled:
            newton.targets = newton.new(step)
        newton.patience = self.patience if hinged else INFINITY
        if not hinged:
            return newton
        cdef SmallHinge hinge = newton
        hinge.multipliers = hinge.new(step)
        hinge.y, hinge.alpha, hinge.nu = hinge.new(step), hinge.new(step), hinge.new(step)
        hinge.t, hinge.xi = hinge.new(step), hinge.new(step)
        hinge.goal_t, hinge.goal_xi = hinge.new(step), hinge.new(step)
        return hinge

    cdef void solve_one(self, Size first, int most_steps, Part part) noexcept nogil:
        solve_small(self, <SmallSolver>self.solver_of[part.thread], first + part.index, most_steps)


def solve_side_by_side(list batches, double tol, double settled, int threads):
    """Whole batches, such as the folds of a search, a thread to each."""
    cdef SmallBatch batch
    cdef vector[void*] each
    for batch in batches:
        batch.prepare(1, 1, tol, settled, None)
        batch.is_ahead = True
        each.push_back(<void*>batch)
    with nogil:
        parallel_for(<Size>each.size(), threads, solve_batch, each.data())


cdef void solve_batch(void** batches, Part part) noexcept nogil:
    cdef Size problem
    for problem in range((<SmallBatch>batches[part.index]).problems):
        solve_small(<SmallBatch>batches[part.index],
                    <SmallSolver>(<SmallBatch>batches[part.index]).solver_of[0], problem,
                    SMALL_STEPS)


cdef void solve_small(
    SmallBatch batch, SmallSolver solver, Size problem, int most_steps
) noexcept nogil:
    cdef Size c, i, at, row, size = solver.size
    cdef double* values = &batch.history[problem * SMALL_STEPS]
    solver.positive = batch.rows.positive(problem)
    for i in range(batch.A.rows if batch.rows.labelled else 0):
        solver.targets[i] = (<uint32_t>batch.A.targets[i] >> problem) & 1
    solver.boost = batch.rows.boosts[problem]
    solver.offsets = batch.A.offsets + problem * batch.A.step if batch.A.offsets else NULL
    memcpy(solver.theta, &batch.theta_view[problem, 0], 8 * size)
    cdef int steps = solver.solve(most_steps, values)
    cdef bint proved = steps >= 0
    batch.steps[problem] = steps
    steps = max(steps, -1 - steps)
    # The scores have been kept up step by step, so the proof gets them anew.
    batch.A.times(solver.theta, solver.k, solver.scores, solver.threads)
    memcpy(solver.moves, solver.scores, 8 * solver.cells)
    solver.add_offsets(solver.moves)
    batch.losses[problem] = solver.apply_loss(solver.moves, solver.spare)
    fill(values + steps, SMALL_STEPS - steps, batch.losses[problem] + solver.penalty(0))
    memcpy(&batch.theta_view[problem, 0], solver.theta, 8 * size)
    memcpy(&batch.gradient_view[problem, 0], solver.summed if proved else solver.gradient, 8 * size)
    for c in range(solver.k):
        for i in range(batch.A.rows):
            at, row = c * batch.A.step + i, batch.A.kept[i]
            batch.scores_view[problem + c, row] = solver.scores[at]
            batch.slopes_view[problem + c, row] = solver.slopes[at] + (
                solver.change[at] if proved else 0
            )
