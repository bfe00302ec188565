# Every loop, in an order in which each file uses only those above it. All may use the
# names imported here and those of core/basics.pxi; each file's head lists what else it uses.

from cython cimport floating
from libc.math cimport (
    INFINITY, copysign, exp, exp2, fabs, fabsf, isfinite, log, signbit, sqrt, sqrtf,
)
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memmove, memset
from libcpp.vector cimport vector

from fastlin._native.simd cimport (
    BYTES, MULTIPLIES_PAIRS, REGISTERS, add_lane_sums, add_product, as_floats, count_from,
    exp2_in_range, first_lane, first_lanes, greatest, high_halves, lane_sum, lanes_below, larger,
    load, load_first, log_in_range, low_halves, lowest_bit, magnitude, mask, pair_up, prefetch,
    root, select, smaller, splat, store, store_first, transpose_square, vec, vexp, vlog,
)

cimport cython

import numpy as np

include "../parallel.pxi"

include "core/basics.pxi"
include "core/labels.pxi"
include "core/tiles.pxi"
include "core/softmax.pxi"
include "core/matrix.pxi"
include "core/columns.pxi"

include "linear/all.pxi"
include "kernel/all.pxi"
