"""The dual problem of kernel machines, and its solvers.

dual           the problem, and a point of it with its gradient
formulations   each model as such a problem
solver         chooses among the methods:
small            any small problem, in one compiled call
smo              any kernel; it uses `decomposition`, `shrinking` and `neighbourhoods`
linear_kernel    C-SVC or a very large ε-SVR with the linear kernel, by the solvers that keep w
interior_point   the other models with the linear kernel
starts         a first point for ν-SVC and the one-class SVM
path           one C after another, for searches
margin         ν-SVC, solved until its margin shows, as the C-SVC that it equals
held_out       C-SVC's scores on held-out rows, for calibration
batch          small classifiers, many to a compiled call; it leaves the hard ones to `solver`
"""
