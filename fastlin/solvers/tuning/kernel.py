"""For the kernel solvers. What one kernel value costs is counted in `data/kernel_costs.py`."""

# Working sets

# Variables up to which a problem is its own working set.
WHOLE_PROBLEM = 300
# (From this many variables, a set of this size.) A round computes size² kernel values for the set
# and size × variables for the gradient, so the set should be a small share of the problem.
WORKING_SET_SIZES = ((2500, 512), (1000, 256), (0, 128))
# Within that, a set has this many members for each that moved in the last round, and this many at
# the least. With few support vectors, most of a large set would stand still.
SET_GROWTH = 3.0
LEAST_SET = 64
# A set is solved until its violation has shrunk by this factor, in at most this many pair updates
# a member. More would be undone by the variables outside it; a whole problem has none.
PARTIAL_SET = 0.1, 20
WHOLE_SET = 1e-3, 200
# Once a set has taken this many pair updates a member, later rounds in float64 begin with Newton
# steps. These are dearer, so they go on to a smaller violation, in at most this many a member.
PAIR_PATIENCE = 3.0
NEWTON_SET = 0.03, 4

# The cache of kernel rows

# Variables up to which a whole float32 kernel matrix (20 MB) stays in the processor's last cache.
# Below that, cached values beat any kernel and shrinking saves nothing.
CACHE_RESIDENT = 2200
# Cycles for a float32 value below which it is recomputed, as storing it in fresh memory costs about
# as much. Near this, a cache loses a fifth at C = 1 and gains a third at C = 30, where rows recur.
CACHED_COST = 5.0
# Cycles to pick one value out of a cached row.
GATHER_COST = 2.0
# The share of the budget that a problem takes if it may shrink: the smaller one needs some too.
CACHE_SHARE = 0.8
# Cycles for each variable that a pair update spends on cached rows, and that shrinking would save.
CACHED_UPDATE_COST = 0.5
# A cache stays during shrinking if the support vectors would fill at most this share of it.
CACHE_HEADROOM = 0.8

# How long a compiled call runs, in cycles

# If it may shrink: about one round, as each look may find variables to set aside; but no longer
# for a costly kernel than for one of this many cycles a value, and enough to dwarf the Python.
LOOK_ENTRY_COST = 4.0
LEAST_EFFORT = 4e6
# If it may not, there is only the history to keep.
UNSHRUNK_EFFORT = 2e7
# This close to max_iter, a call does a single round, so that the limit is not overshot.
LAST_ITERATIONS = 20

# Shrinking

# It needs a problem of at least this many working sets.
LEAST_SETS_TO_SHRINK = 4
# Variables within this share of the violation of wanting to move are active. Shrinking waits until
# they are at most this share of all.
ACTIVE_DISTANCE = 0.05
MOST_ACTIVE = 0.5
# The nearest are kept up to this share, as the far ones then need fewer updates. That quantile is
# read from a sample. Above the last share, the smaller problem would not repay its set-up.
LEAST_KEPT = 0.25
QUANTILE_SAMPLE = 500
MOST_KEPT = 0.7
# Above this violation the active set is still changing, so the smaller problem is solved only
# until the violation has shrunk by this factor.
EARLY_VIOLATION = 1.0
EARLY_REDUCTION = 0.03
# Later on, it may be left at this factor if it converges slowly.
STAGE_REDUCTION = 0.3

# Neighbourhoods

# A problem of this many rows is first solved in clusters of about this size, this many at most.
DIVIDED_ROWS, CLUSTER_ROWS, MOST_CLUSTERS = 3000, 1500, 10
# A whole problem needs this many, as it may have few support vectors and take a millisecond.
DIVIDED_WHOLE = 6000
# Each only until the violation has shrunk by this factor, as the others will disturb it.
CLUSTER_REDUCTION = 0.1
# The clusters come from this many rows for each, in this many steps.
CLUSTERED_ROWS, LLOYD_STEPS = 60, 6

# Precision

# float32 is twice as fast, and is tried where its error per unit of ‖β‖ is below this.
FLOAT32_ROUNDING = 1e-4
# SMO aims at these shares of tol: the first while there is no rounding error, and the second at
# the least. Ending a little inside tol spares most fits the check in float64.
USUAL_GOAL = 0.8
LOWEST_GOAL = 0.2
# It is not worth it if the check costs fewer cycles than this for each pair update so far.
UPDATE_COST = 300
# That check covers the variables within this many violations of moving, so it seldom has to repeat.
CHECKED_VIOLATIONS = 3
# The error of float32 is measured on this many rows, of at least this many times as many, once the
# violation is within this factor of the stated error.
MEASURED_ROWS = 192
MEASURED_SHARE = 8
MEASURED_NEAR = 10

# The hard margin

# β is scaled along its ray only by more than this factor; less would just unsettle SMO's progress.
LEAST_RAY_SCALE = 1.5

# The linear kernel

# SMO gets a short try, of this many iterations, up to this many rows and this C max‖x‖². Its number
# of steps grows with that product, while the linear solvers have the higher fixed cost.
SHORT_TRY = 25
SHORT_TRY_ROWS = 1000
SHORT_TRY_TALLNESS = 16  # or up to so many rows for each entry of one, as factors are then dear
SHORT_TRY_SCALE = 1e4
# Cycles that dual descent takes on some hundreds of wide rows of norm 1, and for each column.
DESCENT_WORK, DESCENT_COLUMN_WORK = 4e6, 50
# The other models' interior point method factors a matrix of the lesser of the rows and columns at
# each step. Above the first size that costs more than a short try; above the second, too much.
SHORT_TRY_RANK = 300
INTERIOR_POINT_RANK = 3000

# The start of ν-SVC and the one-class SVM

# It is guided by every so many-th row: scoring all rows then costs that fraction of the start.
START_STEP = 8
# Only the order of the scores matters, so the sample is solved to this many times tol, in at most
# this many iterations, and scored in float32 up to this rounding error.
START_LOOSENESS = 10
START_ITERATIONS = 50
START_ROUNDING = 1e-2

# Small pairs of classes, in a batch

# A pair is small if its kernel matrix stays in the cache, and takes at most this many cycles.
BATCH_WORK = 5e7
# Cycles that any pair takes, and that a batch needs for each thread to be worth waking.
LEAST_PAIR_WORK = 1e4
BATCH_WORK_PER_THREAD = 1e5
# Threads that have no pair of their own help with one of more than this many cycles.
SHARED_PAIR = 1e6
# A batch tries float32 above this many rows, where it repays its set-up and its check. The linear
# kernel tries it up to a larger error, as there going on in float64 costs little.
FLOAT64_ROWS = 100
LINEAR_FLOAT32_ROUNDING = 1e-2
# Below this many cycles a value the linear kernel needs no cache: a round updates the gradient
# through Δw, in one pass over the rows. A pair may then have this many.
LINEAR_CACHED_COST = 30
LINEAR_BATCH_ROWS = 5000
# With the linear kernel or a hard margin, plain SMO gets this many cycles, and the time of this
# many kernel values a row: about half of what the method that follows it would take.
LEAST_TRIAL = 4e6
TRIAL_ROW_COST = 1000

# Other pairs of classes

# A pair's work is its kernel matrix, in cycles. Above this, its own rounds keep all threads busy,
# so pairs run side by side only if each thread gets two of them.
LARGE_PAIR = 2e7
# Part of each pair's time needs Python's lock, so t pairs at once need this × t² of work each.
PAIR_WORK_PER_THREAD = 2.5e4
