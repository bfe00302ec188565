"""Every constant that steers speed, with its reason. None of them can change an optimum."""
