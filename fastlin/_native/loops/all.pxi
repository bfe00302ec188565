# Every loop, in an order in which each file uses only those above it.

from cython cimport floating
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, exp, exp2, fabs, fabsf, isfinite, log, signbit, sqrt, sqrtf
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memmove, memset
from libcpp.vector cimport vector

from fastlin._native.simd cimport (
    BYTES, REGISTERS, add_totals, count_from, exp2_in_range, first_lanes, greatest, lanes_below,
    larger, load, load_first, log_in_range, lowest_bit, magnitude, mask, prefetch, root,
    select, smaller, splat, store, store_first, total, transpose_square, vec, vexp, vlog,
)

cimport cython

import numpy as np

include "basics.pxi"
include "tiles.pxi"
include "softmax.pxi"
include "matrix.pxi"
include "columns.pxi"
include "losses.pxi"
include "products.pxi"
include "passes.pxi"
include "sampling.pxi"
include "gram.pxi"
include "secants.pxi"
include "dual_descent.pxi"
include "hinge.pxi"
include "column_store.pxi"
include "lasso.pxi"
include "kernels.pxi"
include "expansion.pxi"
include "kernel_cache.pxi"
include "smo_pairs.pxi"
include "smo.pxi"
include "platt.pxi"
