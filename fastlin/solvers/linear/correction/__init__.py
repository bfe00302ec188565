"""Finds dual points that make the certificate sharp.

The rows' own slopes leave the whole gradient g to the penalty. That proves ‖g‖² / 2λ, which on raw
columns is millions of times the error; and with a free variable it proves nothing. So some of the
rows absorb g instead. With uᵢ their curvature, times the number of rows that each stands for:

    (λ + Σ uᵢ aᵢaᵢᵀ) d = −g         a Newton step on those rows
    sᵢ = ℓᵢ′ + uᵢ aᵢ·d              the slopes that it foresees

Then Aᵀs = −λ(θ + d), and the gap is about ½ Σ (uᵢ aᵢ·d)² / ℓᵢ″ + ½ λ‖d‖². No pass over X is needed,
and any u and d give a true bound.
"""
