"""For the linear solvers. Costs are in cycles, or in passes over the data."""

from fastlin._native import loops

# Costs. Paths are chosen by these counts and never by the clock, so that results repeat.

CALL_COST = 2e5  # what Python adds to an iteration
MULTIPLY_ADD = 0.5 / loops.FLOAT32_LANES  # in a register tile: float32, two vectors a cycle
DENSE_ENTRY = {True: 0.6, False: 1.2}  # reading float32, or float64, from memory
SPARSE_ENTRY = 3.0  # a gather and a scatter
SCORE_COST = 6.0  # a loss, with its exponential
SPEED_MEMORY = 200e6  # bytes that may always be spent on going faster; more on large data

# The driver.

FIRST_PROOF = 1e-8  # a finer tol may be out of reach, so from here the best point is kept
NEWTON_REACH = 2e-4  # a proof by Newton steps from further out costs more than getting nearer
PROOF_INTERVAL = 100  # iterations after which a proof is tried whatever the solver estimates
FUTILE_PROOFS = 6  # in a row, without progress: the solver has done what it can
SETTLED = 6.0  # times √tol: how far a Newton step may still move a score, as of a rare level
SETTLING_GAP = 1e-5  # times tol: no estimate is pushed below this for the sake of settling

# Small problems.

# The dearest exact step, by loss, that still beats the adaptive solvers with their sampled rows.
SMALL_STEP_COST = {"logistic": 3e6, "softmax": 6e6, "squared_hinge": 3e6}
# On those, with an L1 penalty: adaptive steps are more and dearer, unless a sample of rows serves.
KINKED_FACTORS = 3.5, 0.5
SAMPLING_ROWS = 100  # for each variable, from which it does
SMALL_ENTRIES = 6.5e5  # of the hinge's copy of X, which it reads three to six times in a step
TALL_ROWS = 15  # for each variable: with fewer, the interior point method is the quicker
NEWTON_STEPS = 8  # with the exact Hessian, on a usual problem
LAGRANGIAN_STEPS = 20  # with few variables
ROW_SPACE_PASSES = 30  # over the rows' factor, to solve the problem that it stands for
RATION = 0.5  # of what a direct method would cost: the adaptive ones may try for so long
NEARLY_THERE, LEEWAY = 2e3, 4.0  # one that has been within so many tol gets so many rations
LEAST_RATION = 10  # passes; none of them could do with fewer
SMALL_THREAD_COST = 3e4  # of a step for all outputs, from which they are shared among threads
SMALL_CALL_COST = 1e7  # of a step for the outputs in one call, between checks for Ctrl-C
SHARED_STEP_COST = 2e5  # from which the threads share each step of a problem that is alone

# Correcting a dual point.

CORRECTION_ROUNDS = 6  # each makes up for rounding, and for the rows that the last had to hold
CORRECTION_STEPS = 30  # of conjugate gradients; more once the fit has cost more than they do
HOPELESS = 1e3  # times the allowed gap: a Newton step that gains so much ends the attempt
PROOF_MARGIN = 2.0  # a proof that falls short costs two steps or more, so aim this much lower
LOOSENESS = 0.4  # a proof on a share 1/r of the rows overstates the error about this × r times

# Hessians.

AFFORDABLE_PASSES = 12  # for the first estimate; a dearer one must wait until it has paid
ROWS_PER_VARIABLE = 5, 16  # sampled, where rows are dear and where they are not
COUPLED_ROWS_PER_VARIABLE = 40  # at most; a row then tells of just one pair of classes
SAMPLE_SHARE = 0.15  # of a pass, that a sample is worth where rows are cheap
FACTOR_SHARE = 3.0  # of its factor, that a sparse sample is worth: few rows carry some columns
SAMPLE_GROWTH = 0.1  # a sample may cost this share of all the passes so far
STRIP_SHARES = 0.25, 2.0  # of a pass, that solving with a narrow and a broad strip may cost
SCATTER = 2.0  # adding a product of two sparse entries to a strip
STRIP_ENTRY = 6.0  # beside sparse rows: a step reads the strip four times, from memory
SINGLE_VARIABLES = 100  # from here a Gram matrix costs enough to try it in float32
COLD_DAMPING = 0.02  # of each column's variance, for the first step from no weights
TRUSTED_SCORE = 6.0  # how far one of the softmax's weights may move a score, once steps are cut
TRUSTED_PASSES = 60  # after which that bound lapses, as an outlier would make it far too tight
DAMPING_PER_GAIN = 3e-3  # while no step is cut short, it fades with their relative gain

# Newton's method.

SECANTS = 20
SCALINGS = 2  # steps that size a new, rough Hessian; each costs a solve, and later ones add little
THINNING = 11  # a rough start takes every so many rows; a prime, so as to miss no short cycle
ROUGH_GAP = 1e-2  # at most, for the thinned rows
# A true Hessian is kept while each step cuts the decrement so many times: if a refresh costs less
# than a pass, and if more.
FRESH_GAINS = 50, 10
# From this size X waits on memory, and with so many variables a fit makes enough passes to repay a
# 16-bit copy.
SHORT_BYTES, SHORT_VARIABLES = 16e6, 100
STALE_FALL = 1e-3  # of the objective, which changes the rows' curvature by about its root
SINGLE_DECREMENT = 1e-9  # relative: below this, float32 gradients are mostly noise
SQUARED_HINGE_PATIENCE = 50  # steps; it is then so stiff that it needs the Lagrangian

# Proximal Newton.

WHOLE_GRAM_PASSES = 40  # for a Gram matrix of all columns; sweeps over columns cost many too
FIRST_WORKING_SET = 4000  # coordinates
MOST_SWEEPS = 50
LAST_GAIN = 0.05  # of a step's whole gain: it ends once as many sweeps again would add less
SHORT_SWEEPS = 20  # after each whole one, over the few short, collinear columns that gain most
NEWTON_PACE = 1e-3  # the share of the error that the proof's Newton step is taken to leave
STALE_SCORE = 1.0  # a score that has moved so far calls for a new model
SWEEP_PASSES = 3.0  # for one over all columns, with the short ones that follow it
L1_LOOSENESS = 30  # a proof needs the final support, so it pays to try it late
OVERRELAXATION = 0.7  # hastens the slow zigzags among collinear columns
ACTIVE_SET_WORK = 1e8  # on changes of the active set, between sweeps that can drop many at once
ACTIVE_SET_FACTORS = 3.0  # float32 factors of the support, that a step's changes cost in all
ACTIVE_SET_RUNS = 5  # for one step
SHORT_STEPS = 12  # cut to under a half, after which following the path is the quicker way
PATH_RATIO = 4.0  # between one penalty and the next, while stages take several steps
STAGE_GAP = 1e-5

# Dual coordinate descent.

SWEEP_WORK = 2e7  # entries × outputs in one compiled call, between checks for Ctrl-C
FEWEST_LANES = 6  # outputs; fewer do better apart, each dropping the rows that it is done with
LABELS_AT_ONCE = 32  # the bits of a target; the waits for a row are then spread over two vectors
LANE_STIFFNESS = 30.0  # C‖x‖², up to which a few epochs do for the hinges, whatever the shape
EPOCHS_PER_ITERATION = 8
RUN = 4  # neighbouring rows, visited together; longer runs of sorted rows slow the convergence
SINGLE_WEIGHTS = 1e5  # from which they outgrow a core's cache in float64
EPOCH_ROW_COST = 600.0  # of two threads' time, to fetch a row out of order and solve for it
STEP_VARIABLE_COST = 150.0  # in a quasi-Newton step: its strip, its secants and their copies
PRIMAL_STEPS = 40  # that a usual fit costs, with its strips and its proof
USUAL_EPOCHS = 7  # on an easy problem
PATIENT_EPOCHS = 50  # where a usual primal fit costs fewer, the patience shrinks
LEAST_PATIENCE = 16  # epochs: well above USUAL_EPOCHS, so an easy problem is not handed over
PRIMAL_STIFFNESS = 15.0  # C‖x‖², beyond which quasi-Newton crawls on the squared hinge too
FACTORED_STEPS = 70  # that the Lagrangian takes on wide data, each with a factor of its own
RETURNING_SLACK = 3.0  # times the largest violation: a dropped row with less may yet matter
HARD_PRESSURE = 0.3  # times the mean: a row with more of the gap is visited again
HARD_SHARE = 0.2  # of the rows; if more are hard, a whole epoch does as well
HARD_EPOCHS = 1.0  # that those visits may cost, after each epoch
HARD_SWEEPS = 200
RAMP = 4
# ρ C √(the null loss): with less a free intercept creeps, with more the rows do.
INTERCEPT_STIFFNESS = 2.0
BALANCING_ROWS = 200  # share what a free intercept demands of the slopes' sum
FINEST_DUAL_GAP = 1e-9  # what float32 weights can reach
# Epochs that the solver taking over would match, roughly.
DUAL_PATIENCE = {"hinge": 1500, "squared_hinge": 400, "logistic": 200, "softmax": 400}

# The augmented Lagrangian.

INNER_STEPS = 60  # Newton steps between updates of the multipliers, at most
CORRECTED_DECREMENT = 1e4  # rows near their bounds cannot move, so a correction is no Newton step
INNER_CG_STEPS = 300
NARROWING_ENTRIES = 100  # in a row, from which leaving it out saves more than choosing costs
NEAR_SHARE = 0.3  # of the rows, at most, are kept
REACHES = 3.0, 20.0  # times the last step's movement of the scores: the least and the most kept

# The barrier method.

BARRIER_STEP_COST = 8e8  # at most; a fit takes a hundred steps or more
BARRIER_RATIO = 10.0  # between one μ and the next
BARRIER_STEPS = 100  # for one μ, at most
