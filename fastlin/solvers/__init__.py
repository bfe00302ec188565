"""One algorithm a file. Solvers see numbers only: no labels, DataFrames or estimators."""
