"""The machinery behind run.py, sweep.py and report.py. Only its adapters import fastlin."""
