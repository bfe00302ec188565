"""The compiled functions; `fastlin.reference` has their plain twins."""
