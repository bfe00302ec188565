"""Readers of data files: svmlight text, and tables."""

from fastlin.readers.svmlight import read_svmlight

__all__ = ["read_svmlight"]
