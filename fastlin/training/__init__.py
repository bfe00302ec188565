"""From data as users have it to a fitted model, for the estimators and the command line."""
