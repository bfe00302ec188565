"""How many threads a call may use, and how they stay out of each other's way."""

from fastlin._native.threads.background import run_each
from fastlin._native.threads.blas import serial_blas
from fastlin._native.threads.limits import one_thread, thread_count, thread_limit

__all__ = ["one_thread", "run_each", "serial_blas", "thread_count", "thread_limit"]
