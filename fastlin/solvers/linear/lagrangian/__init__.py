"""The augmented Lagrangian method, for the hinges on tall or unscaled data."""
