# The builds for other instruction sets have the same interface.

from fastlin._native.stubs.core import *  # noqa: F403
from fastlin._native.stubs.kernel import *  # noqa: F403
from fastlin._native.stubs.linear import *  # noqa: F403
