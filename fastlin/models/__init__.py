"""Fitted models as plain arrays: predict, save and load."""
