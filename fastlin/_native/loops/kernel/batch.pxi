# The small pairs of classes, many to a call. Each thread takes the next pair and solves it alone,
# so no result depends on which thread that was, or on where a call ended.
#
# Uses kernel/small_dual.pxi: clock_seconds, Progress.
# Uses kernel/small_svc.pxi: SmallSvc.
# Uses kernel/platt.pxi: Sigmoid.
# Uses kernel/pairs.pxi: ClassPairs.

from libcpp.atomic cimport atomic


@cython.final
cdef class PairBatch:
    """Solves the pairs that fit into `solvers`, of which there is one for each thread.

    With `folds`, one for each row of X, it also fills in the pairs' `sigmoids`.
    """

    cdef ClassPairs pairs
    cdef list solvers
    cdef vector[void*] solver_of  # the same, for use without the GIL
    cdef const int64_t[::1] folds
    cdef double[:, ::1] sigmoids
    cdef double C, pause_at, deadline
    cdef atomic[Size] next_pair
    cdef readonly Size done  # how many pairs, from the first on, have had their turn
    cdef Size ended
    cdef double objective, gap  # of those that have ended

    def __init__(self, ClassPairs pairs, list solvers, double C, folds, sigmoids):
        cdef SmallSvc solver
        self.pairs = pairs
        self.solvers = solvers
        self.C = C
        self.folds = folds
        self.sigmoids = sigmoids
        self.next_pair.store(0)
        for solver in solvers:
            self.solver_of.push_back(<void*>solver)
            solver.keeps_history = False
            if pairs.count == 1:
                solver.keep_history()

    def run(self, double seconds, double elapsed, double limit):
        """Begins pairs for so many `seconds`, and ends each when `elapsed` has risen to `limit`.

        Returns new lines for the history: one for each pair that ended, with the objective summed
        so far; or a lone pair's iterations.
        """
        cdef Size pair, first = self.done, threads = self.solver_of.size()
        cdef double start = clock_seconds() - elapsed
        self.pause_at = clock_seconds() + seconds
        self.deadline = start + limit
        with nogil:
            parallel_for(threads, threads, PairBatch.take_pairs, self)
        self.done = min(self.next_pair.load(), self.pairs.count) if threads else self.pairs.count
        elapsed = clock_seconds() - start
        if self.pairs.count == 1:
            return self.iterations_since(start, elapsed) if threads else []
        lines = []
        for pair in range(first, self.done):
            if self.pairs.tallies[1, pair] > UNFINISHED:
                self.ended += 1
                self.objective += self.pairs.numbers[1, pair]
                self.gap = max(self.gap, self.pairs.numbers[2, pair])
                lines.append((self.ended, elapsed, self.objective, self.gap))
        return lines

    cdef list iterations_since(self, double start, double elapsed):
        cdef SmallSvc solver = self.solvers[0]
        lines = solver.history_since(start)
        if self.pairs.tallies[1, 0] == UNFINISHED:
            return [] if solver.rules.restarts else lines
        result = self.pairs.numbers[1, 0], self.pairs.numbers[2, 0]
        return [*lines, (self.pairs.tallies[0, 0], elapsed, *result)]

    cdef void take_pairs(self, Part part) noexcept nogil:
        cdef Size pair
        while True:
            pair = self.next_pair.fetch_add(1)
            if pair >= self.pairs.count:
                return
            self.solve_pair(<SmallSvc>self.solver_of[part.index], pair)
            if clock_seconds() > self.pause_at:
                return

    cdef void solve_pair(self, SmallSvc solver, Size pair) noexcept nogil:
        cdef Size i, count = self.pairs.size(pair)
        if count > solver.exact.most or not self.pairs.is_untried(pair):
            return
        solver.deadline = self.deadline
        solver.problem.count = count
        self.pairs.list_rows(pair, solver.problem.rows, solver.signs)
        for i in range(count):
            solver.weights[i] = self.pairs.weights[solver.problem.rows[i]]
        cdef Progress progress = solver.fit(self.C)
        cdef double objective = solver.objective(), gap = solver.gap()
        if not isfinite(objective + gap):
            self.pairs.report(pair, 0, 0, 2, 0, UNFINISHED)
            return
        progress = solver.finish(progress)
        cdef double bias = solver.bias()
        cdef Size iterations = solver.iterations
        cdef Sigmoid fitted
        self.pairs.store_beta(pair, solver.problem.beta)
        if self.folds is not None and progress != UNFINISHED:
            for i in range(count):
                solver.folds[i] = self.folds[solver.problem.rows[i]]
            if solver.calibrate(&fitted) == UNFINISHED:
                progress = UNFINISHED
            else:
                self.sigmoids[pair, 0], self.sigmoids[pair, 1] = fitted
        self.pairs.report(pair, bias, objective, gap, iterations, progress)
