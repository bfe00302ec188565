"""For a search over many settings."""

# Below this many entries of X a linear fit is mostly Python, so threads would only wait their turn.
LEAST_THREADED_ENTRIES = 2e4

# Distances are computed once and kept, if a kernel value costs this many times as much as reading
# one, and if there are this many pairs of gamma and fold: each alone would compute only the rows of
# its support vectors, in float32.
DEAR_KERNEL = 3
SHARING_TASKS = 5

# Bytes of coefficients for the values of C that are solved and scored together.
PATH_BYTES = 1e8
