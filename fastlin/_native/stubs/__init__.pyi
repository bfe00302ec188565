# The interface of the loops, by their folders.
