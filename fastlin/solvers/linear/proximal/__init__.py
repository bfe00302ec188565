"""Proximal Newton, for the smooth losses under an L1 or elastic-net penalty."""
