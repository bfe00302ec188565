"""The pool behind `parallel_for`. The loops are called directly, with more threads than cores."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastlin._native import loops
from fastlin.data.kernels import Kernel, KernelMatrix
from fastlin.solvers.kernel.formulations import CSvc
from fastlin.solvers.kernel.solver import DualSolver
from fastlin.solvers.monitor import Monitor
from tests.processes import linux_only, python, thread_total

X = np.random.default_rng(0).normal(size=(30000, 40))
CENTRE = np.full(40, 0.5)


def norms(threads, rows=None):
    """Each part writes rows of its own, through its thread's scratch memory."""
    return loops.squared_norms(loops.Matrix(X[:rows]), threads, CENTRE)


def row_sum(threads):
    """Each part adds to a sum, so one that ran twice or not at all would show."""
    return loops.weighted_sum(loops.Matrix(X), X[:, 0].copy(), CENTRE, threads)


def svm(threads):
    """Hundreds of short jobs in a row, each of which reads what the last one wrote."""
    matrix = KernelMatrix(Kernel("rbf", 0.02), loops.Matrix(X[:1500]), threads)
    problem = CSvc.of(np.arange(1500), np.sign(X[:1500, :3].prod(axis=1)), np.ones(1500))
    solver = DualSolver(matrix, problem, 2e6, threads)
    solver.solve(1e-3, Monitor())
    return solver.point.beta


@pytest.mark.parametrize("threads", [1, 2, 3, 8, 64])
def test_every_part_runs_once(threads):
    assert_allclose(row_sum(threads), X[:, 0] @ (X - CENTRE), atol=1e-8)
    for rows in (1, 6001, 17777, None):
        assert_allclose(norms(threads, rows), np.square(X[:rows] - CENTRE).sum(axis=1))


@pytest.mark.parametrize("pause", [0, 4e-4, 3e-3], ids=["spinning", "dozing off", "asleep"])
def test_results_repeat_whatever_the_workers_are_doing(pause):
    expected = row_sum(4)
    for _ in range(100):
        time.sleep(pause)
        assert_array_equal(row_sum(4), expected)


@pytest.mark.parametrize(("job", "repeats"), [(norms, 120), (row_sum, 120), (svm, 8)])
def test_callers_may_overlap(job, repeats):
    counts = [2, 3, 5, 8]
    expected = {threads: job(threads) for threads in counts}
    counts *= repeats // 4
    with ThreadPoolExecutor(6) as callers:
        for threads, result in zip(counts, callers.map(job, counts), strict=True):
            assert_array_equal(result, expected[threads])


@linux_only
def test_all_modules_share_one_pool_which_sleeps_when_idle():
    python("""
        import time
        import numpy as np
        from fastlin._native import loops, svmlight
        from tests.processes import thread_total

        before = thread_total()
        svmlight.parse(b"1 1:1\\n" * 100000, 4)
        started = thread_total()
        assert started >= before + 3
        loops.squared_norms(loops.Matrix(np.ones((30000, 40))), 4)
        assert thread_total() == started

        def others():
            return time.process_time() - time.thread_time()
        time.sleep(0.5)
        used = others()
        time.sleep(0.5)
        assert others() - used < 0.01
    """)


@linux_only
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif("TSAN_OPTIONS" in os.environ, reason="the sanitizer does not survive this")
def test_a_child_forked_in_the_middle_of_a_job_gets_its_own_workers():
    expected, done = row_sum(3), threading.Event()

    def keep_busy():
        while not done.is_set():
            row_sum(3)

    busy = threading.Thread(target=keep_busy)
    busy.start()
    try:
        for _ in range(10):
            if (child := os.fork()) == 0:
                same = (row_sum(3) == expected).all()
                os._exit(0 if same and thread_total() >= 3 else 1)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        done.set()
        busy.join()


@linux_only
@pytest.mark.skipif(
    {"ASAN_OPTIONS", "TSAN_OPTIONS"} & set(os.environ) != set(), reason="sanitizers map much memory"
)
def test_the_caller_works_alone_if_no_thread_can_start():
    python("""
        import os, resource
        import numpy as np
        from fastlin._native import loops
        from tests.processes import thread_total

        X, before = loops.Matrix(np.ones((30000, 40))), thread_total()
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + 1_500_000, -1))  # too little for a stack
        assert (loops.squared_norms(X, 4) == 40).all()
        assert thread_total() == before
    """)
