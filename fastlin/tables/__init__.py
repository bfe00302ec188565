"""From a raw table to a matrix, once for the command line, `TableEncoder` and loaded models."""
