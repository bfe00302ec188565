# The kernel models' loops, each after those that it uses.

include "spread.pxi"
include "kernels.pxi"
include "sums.pxi"
include "cache.pxi"
include "smo_pairs.pxi"
include "smo_conjugate.pxi"
include "smo.pxi"
include "platt.pxi"
include "small_dual.pxi"
include "small_svc.pxi"
include "pairs.pxi"
include "batch.pxi"
