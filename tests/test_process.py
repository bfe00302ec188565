"""fastlin as a guest in someone's process: imports, threads, forks and memory."""

import os
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info, threadpool_limits

import fastlin
from fastlin import SVC, LinearSVC, LogisticRegression, _native
from fastlin._native import machine
from fastlin._native.threads import thread_count
from tests.oracles import base

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process interfaces")


def python(code, folder=Path(fastlin.__file__).parents[1], check=True, flags=(), **environment):
    result = subprocess.run(
        [sys.executable, *flags, "-c", dedent(code)], capture_output=True, text=True, timeout=600,
        cwd=folder, env=os.environ | environment,
    )  # fmt: skip
    assert not check or result.returncode == 0, result.stderr
    return result.stdout + result.stderr


def test_importing_changes_nothing_and_loads_no_scikit_learn():
    python("""
        import os, signal, sys
        import numpy as np
        def state():
            handlers = [signal.getsignal(number) for number in signal.valid_signals()]
            return dict(os.environ), handlers, np.geterr(), np.float64(5e-324) * 2 > 0
        before = state()
        import fastlin
        fastlin.softmax(np.ones((500, 500))), fastlin.load, fastlin.read_svmlight
        fastlin.logistic_gd(np.eye(2), [0, 1]), fastlin.svm_smo(np.eye(2), [-1, 1])
        assert state() == before
        assert "sklearn" not in sys.modules
    """)


def test_an_unbuilt_checkout_says_how_to_build(tmp_path):
    package = Path(fastlin.__file__).parent
    shutil.copytree(package, tmp_path / "fastlin", ignore=shutil.ignore_patterns("*.so"))
    assert "pip install" in python("import fastlin", tmp_path, check=False, flags=["-S"])


@pytest.mark.parametrize("level", _native.INSTRUCTION_SETS)
def test_an_instruction_set_can_be_forced(level):
    assert f"set: {level}" in python("import fastlin; fastlin.show_config()", FASTLIN_ISA=level)


def test_an_unknown_instruction_set_is_refused():
    assert "runs only" in python("import fastlin", check=False, FASTLIN_ISA="avx9")


@linux_only
def test_thread_limits_are_obeyed():
    show = "import fastlin; fastlin.show_config()"
    assert "threads: 1\n" in python(show, OMP_NUM_THREADS="1")
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
    assert "threads: 1\n" in python(pin + show)
    with threadpool_limits(1):
        assert thread_count() == thread_count(-1) == thread_count(8) == 1


@linux_only
def test_a_cpu_quota_is_obeyed(tmp_path, monkeypatch):
    (tmp_path / "cpu.max").write_text("50000 100000\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_cpu_quota", machine._cpu_quota.__wrapped__)
    assert thread_count() == 1


@linux_only
def test_a_forked_child_can_fit():
    python("""
        import os, numpy as np, fastlin
        X = np.random.default_rng(0).normal(size=(5000, 40))
        y = X[:, 0] + X[:, 1] ** 2 > 1
        kinds = fastlin.LogisticRegression, fastlin.SVC
        def fit():
            return [kind().fit(X, y).objective_ for kind in kinds]
        parent = fit()
        if os.fork() == 0:
            os._exit(0 if np.allclose(fit(), parent, rtol=1e-6) else 1)
        assert os.wait()[1] == 0
    """)


@pytest.mark.parametrize("estimator", [LogisticRegression(), SVC()])
def test_fits_in_threads_agree_and_give_blas_its_threads_back(estimator):
    X, y = base(6000, 20, 3)
    expected, pools = clone(estimator).fit(X, y).decision_function(X[:50]), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        for model in pool.map(lambda _: clone(estimator).fit(X, y), range(4)):
            assert (model.decision_function(X[:50]) == expected).all()
    assert threadpool_info() == pools


def test_joblib_workers_keep_to_their_share():
    search = GridSearchCV(
        LogisticRegression(), {"C": [1, 2]}, n_jobs=2, cv=2, scoring=lambda *_: thread_count()
    )
    assert search.fit(*base()).best_score_ <= max(1, os.cpu_count() // 2)


@linux_only
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitizer holds on to freed memory")
def test_ten_thousand_fits_do_not_grow_the_process():
    python("""
        import numpy as np, fastlin
        X = np.random.default_rng(0).normal(size=(40, 3))
        y = np.arange(40) % 2
        kinds = [fastlin.LogisticRegression(), fastlin.SVC(), fastlin.LinearSVC(loss="hinge"),
                 fastlin.SoftmaxRegression(l1_ratio=1)]
        def pages_after(rounds):
            for _ in range(rounds):
                for kind in kinds:
                    kind.fit(X, y).predict(X)
            return int(open("/proc/self/statm").read().split()[1])
        before = pages_after(100)
        assert pages_after(2500) - before < 250
    """)


@pytest.mark.parametrize("store", [np.ascontiguousarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("estimator", [LogisticRegression(), LinearSVC(loss="hinge")])
def test_x_is_not_copied(store, dtype, estimator):
    X, y = base(20000, 100, noise=10)
    stored = store(X.astype(dtype))
    clone(estimator).fit(X[:100], y[:100])
    tracemalloc.start()
    clone(estimator).fit(stored, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.size * 4 / 3
