"""fastlin as a guest in someone's process: imports and memory."""

import os
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import fastlin
from fastlin import LinearSVC, LogisticRegression, _native
from tests.oracles import base
from tests.processes import linux_only, python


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
