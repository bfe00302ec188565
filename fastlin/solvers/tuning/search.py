"""For a search over many settings."""

# Below this many entries of X a linear fit is mostly Python, so threads would only wait their turn.
LEAST_THREADED_ENTRIES = 2e4

# Distances are computed once and kept, if a kernel value costs this many times as much as reading
# one, and if there are this many pairs of gamma and fold: each alone would compute only the rows of
# its support vectors, in float32.
DEAR_KERNEL = 3
SHARING_TASKS = 5

# Along a path of C a pair's kernel matrix serves many times, so up to this many rows it is computed
# whole, which a single fit would not repay.
WHOLE_PATH = 512
# A pair stays in compiled code while its kernel matrix takes at most this many cycles. Shrinking,
# which that lacks, gains little there, as each C starts near its solution.
PATH_WORK = 5e7
PATH_ROWS = 6000

# Bytes of coefficients for the values of C that are solved and scored together.
PATH_BYTES = 1e8
