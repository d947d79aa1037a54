"""Maximum likelihood and REML on cross-products. Arrays in, arrays out.

The model is `y = X β + Z b + e`, with `Var(e) = σ² I` and `Var(b) = σ² G`. Names used throughout:

    Ψ, ψ    one level's covariance relative to σ², all groupings down one diagonal (K × K),
            and its m free entries. G repeats each grouping's part of Ψ once a level.
    root    any F with F F' = Ψ. Λ repeats it as G repeats Ψ.
    V       I + Z G Z', so that Var(y) = σ² V.
    large   the groupings that are eliminated or solved for; the first is the *lead*.
    small   the others. Their columns ride along with the fixed effects in W = [Z_small X y].
    M       I + Λ'Z'ZΛ over the large groupings.
    T(ψ)    W'V⁻¹W with only the large groupings in V: r × r, however large the data.
    B       the batch axis. Merge tests, profile points, bootstrap draws and scan slices are
            many problems of one shape; a single fit is a batch of one.
"""
