"""The limits on threads, and how fastlin's threads share a process with others."""

import contextvars
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info, threadpool_limits

from fastlin import SVC, LogisticRegression
from fastlin._native import machine
from fastlin._native.threads import one_thread, run_each, serial_blas, thread_count, thread_limit
from tests.oracles import base
from tests.processes import linux_only, python

several_cores = pytest.mark.skipif(thread_count() < 2, reason="needs two cores")
SHOW = "import fastlin; fastlin.show_config()"


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


@pytest.mark.parametrize("value", ["1", " 1 ", "1,4"])
def test_omp_num_threads_is_obeyed(value):
    assert "threads: 1\n" in python(SHOW, OMP_NUM_THREADS=value)


@pytest.mark.parametrize("value", ["", "0", "-1", "many"])
def test_a_meaningless_omp_num_threads_is_ignored(value):
    assert f"threads: {machine.usable_cores()}\n" in python(SHOW, OMP_NUM_THREADS=value)


@linux_only
def test_an_affinity_mask_is_obeyed():
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
    assert "threads: 1\n" in python(pin + SHOW)


@linux_only
def test_a_cpu_quota_is_obeyed(tmp_path, monkeypatch):
    (tmp_path / "cpu.max").write_text("50000 100000\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_cpu_quota", machine._cpu_quota.__wrapped__)
    assert thread_count() == 1


@several_cores
@pytest.mark.parametrize("imports", ["fastlin, threadpoolctl", "threadpoolctl, fastlin"])
def test_threadpoolctl_is_obeyed_without_any_openmp(imports):
    python(f"""
        import {imports}
        from fastlin._native.threads import run_each, thread_count
        threadpoolctl.threadpool_info()
        all_cores = thread_count()
        for api in (None, "openmp"):
            with threadpoolctl.threadpool_limits(1, api):
                assert thread_count() == thread_count(-1) == thread_count(8) == 1
                assert run_each(thread_count, [None], 1) == [1]
            assert thread_count() == all_cores
        with threadpoolctl.threadpool_limits(1, "blas"):
            assert thread_count() == all_cores
    """)


def test_joblib_workers_keep_to_their_share():
    search = GridSearchCV(
        LogisticRegression(), {"C": [1, 2]}, n_jobs=2, cv=2, scoring=lambda *_: thread_count()
    )
    assert search.fit(*base()).best_score_ <= max(1, os.cpu_count() // 2)


def test_limits_nest_and_count_from_all_cores(monkeypatch):
    monkeypatch.setattr("fastlin._native.threads.limits.core_count", lambda: 8)
    with threadpool_limits(8, "openmp"), thread_limit(-2):
        assert thread_count() == thread_count(-2) == thread_count(8) == 7
        with one_thread(), thread_limit(4), thread_limit(None):
            assert thread_count() == 1
        assert thread_count(3) == 3


@linux_only
@several_cores
@pytest.mark.parametrize("binding", [{"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "threads"}], ids=str)
def test_binding_openmp_leaves_fastlin_all_cores(binding):
    python(
        """
        import os
        everywhere = os.sched_getaffinity(0)
        import numpy as np, sklearn.cluster, fastlin
        from fastlin._native.threads import run_each, thread_count
        own, before = os.sched_getaffinity(0), set(os.listdir("/proc/self/task"))
        fastlin.softmax(np.ones((2000, 500)))
        workers = set(os.listdir("/proc/self/task")) - before
        assert thread_count() > 1 and workers
        assert all(os.sched_getaffinity(int(worker)) == everywhere for worker in workers)
        assert run_each(os.sched_getaffinity, [0], 1) == [everywhere]
        assert os.sched_getaffinity(0) == own
        """,
        **binding,
    )


@linux_only
@several_cores
def test_one_job_starts_no_thread_even_to_check_the_input():
    python("""
        import numpy as np, fastlin
        from scipy import sparse
        from tests.processes import thread_total

        X = np.random.default_rng(0).normal(size=(20000, 50))
        y, faulty = X[:, 0] > 0, np.where(X > 4, np.nan, X)
        models = fastlin.LogisticRegression(), fastlin.SVC(), fastlin.SVC(kernel="linear")
        before = thread_total()
        fastlin.SVC(n_jobs=1, max_iter=1).fit(sparse.csr_array(X[:4000].repeat(4, 1)), y[:4000])
        for model in models:
            model.set_params(n_jobs=1).fit(X[:50], y[:50])
            model.predict(X), model.decision_function(sparse.csr_array(X))
            try:
                model.predict(faulty)
            except ValueError:
                continue
            raise AssertionError("NaN was accepted")
        assert thread_total() == before
        models[0].set_params(n_jobs=None).fit(X[:50], y[:50]).predict(X)
        assert thread_total() > before
    """)


@linux_only
@several_cores
@pytest.mark.parametrize("parent_fits", [True, False])
def test_a_forked_child_fits_with_threads(parent_fits):
    """If the parent does not fit, the child is the first to import fastlin."""
    python(f"""
        import os, signal, numpy as np
        from sklearn.cluster import KMeans

        X = np.random.default_rng(0).normal(size=(3000, 40))
        y = X[:, :6].argmax(axis=1)
        KMeans(2, n_init=1).fit(X)  # starts OpenMP's threads, which hang a child that uses them
        def fit():
            import fastlin
            kinds = fastlin.LogisticRegression, fastlin.SVC
            return [kind().fit(X, y).objective_ for kind in kinds]
        expected = fit() if {parent_fits} else None
        if os.fork() == 0:
            signal.alarm(120)
            fitted = fit()
            from fastlin._native.threads import thread_count
            os._exit(0 if thread_count() > 1 and expected in (None, fitted) else 1)
        assert os.wait()[1] == 0
    """)


def test_a_fit_may_outlive_the_main_thread():
    assert "fitted" in python("""
        import threading, numpy as np, fastlin
        X, model = np.random.default_rng(0).normal(size=(3000, 20)), fastlin.SVC()
        def fit():
            threading.main_thread().join()
            model.fit(X, np.arange(3000) % 8)
            print("fitted")
        threading.Thread(target=fit).start()
    """)


@pytest.mark.parametrize("estimator", [LogisticRegression(), SVC()])
def test_fits_in_threads_agree_and_give_blas_its_threads_back(estimator):
    X, y = base(6000, 20, 3)
    expected, pools = clone(estimator).fit(X, y).decision_function(X[:50]), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        for model in pool.map(lambda _: clone(estimator).fit(X, y), range(4)):
            assert (model.decision_function(X[:50]) == expected).all()
        assert threadpool_info() == pools


@several_cores
def test_blas_is_restored_by_whichever_thread_leaves_last():
    before, first, second = blas_threads(), serial_blas(), serial_blas()
    with ThreadPoolExecutor(1) as other:
        other.submit(first.__enter__).result()
        with second:
            other.submit(first.__exit__, None, None, None).result()
            assert set(blas_threads()) == {1}
        assert blas_threads() == before
        limited = other.submit(threadpool_limits.wrap(1, "blas")(blas_threads))
        assert set(limited.result()) == {1}  # no thread has been left in charge of the limit


@several_cores
def test_scipys_blas_is_limited_however_late_it_is_imported():
    python("""
        from fastlin._native.threads import serial_blas
        from threadpoolctl import threadpool_info
        with serial_blas():
            import scipy.linalg
            assert all(p["num_threads"] == 1 for p in threadpool_info() if p["user_api"] == "blas")
    """)


def test_tasks_run_side_by_side_on_threads_that_are_kept():
    meeting = threading.Barrier(3, timeout=60)

    def meet(item):
        meeting.wait()
        return 2 * item

    assert run_each(meet, range(6), 3) == [0, 2, 4, 6, 8, 10]
    threads = set(threading.enumerate())
    assert run_each(meet, range(3), 3) == [0, 2, 4]
    assert set(threading.enumerate()) <= threads


def test_tasks_may_nest_and_see_the_callers_context():
    variable = contextvars.ContextVar("variable")
    variable.set(5)
    nested = run_each(lambda a: run_each(lambda b: a + b + variable.get(), [1, 2], 2), [10, 20], 2)
    assert nested == [[16, 17], [26, 27]]


def test_an_error_reaches_the_caller_while_other_tasks_still_run():
    started, release, finished = [], threading.Event(), threading.Event()

    def task(item):
        started.append(item)
        if item == 1:
            raise KeyError(item)
        assert release.wait(60)
        finished.set()

    with pytest.raises(KeyError):
        run_each(task, range(9), 2)
    assert not finished.is_set()
    release.set()
    assert finished.wait(60)
    assert sorted(started) == [0, 1]


def test_the_caller_runs_the_tasks_if_no_thread_can_start(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr("fastlin._native.threads.background._idle", [])
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert run_each(abs, [-1, -2, -3], 2) == [1, 2, 3]
