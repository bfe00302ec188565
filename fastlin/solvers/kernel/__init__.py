"""The dual problem of kernel machines, and its solvers.

dual           the problem, and a point of it with its gradient
formulations   each model as such a problem
solver         chooses between the two methods:
smo              any kernel; it uses `decomposition` and `shrinking`
linear_kernel    C-SVC with the linear kernel, by the solvers that keep w
held_out       C-SVC's scores on held-out rows, for calibration
batch          small C-SVCs, many to a compiled call; it leaves the hard ones to `solver`
"""
