"""The surface near one point, as a short polynomial, with an estimate of its own error.

Moving G by Δ changes T and the determinant exactly by

    T = T₀ - R'(Δ⁻¹ + Q)⁻¹R,    log det = log det₀ + log det(I + ΔQ)

with `Q = Z'V₀⁻¹Z` and `R = Z'V₀⁻¹W`. Scale each grouping so that its mean block of Q is the
identity, and write `Q = I + U` and `d = I - (I + Δ)⁻¹`. Then

    T = T₀ - R'(d - dUd + dUdUd - …)R,    log det = log det₀ - Σ log det(I - d) + log det(I + dU)

The series are in the *unevenness* U of the levels' information, not in Δ, so a few terms reach far,
down to a zero variance. The determinant's first-order term is zero. Its higher ones are small,
and come from seeded probes whose scatter counts in the error.

A change in one of the spreads is the same, with a column of Z for each of its rows.
"""

from dataclasses import dataclass

import numpy as np

from lmmkd.engine.gaussian.series.monomials import Monomials
from lmmkd.engine.gaussian.surface import Jet, Weighting, Weights
from lmmkd.engine.linalg import Array


@dataclass(frozen=True, eq=False)
class SeriesWeighting:
    """The weights are monomials in the distinct entries of d."""

    monomials: Monomials
    kept: Weighting  # gives the entries of I - d
    positions: Array  # (variables,) where each variable is among those
    on_diagonal: Array  # (variables,)
    log_det: float  # at the centre
    probe_series: Array  # (probes, J) each probe's coefficients of log det(I + dU)
    reach: Array  # (variables,) how fast the terms fall for a given d

    def at(self, entries: Array, members: Array) -> Weights:
        kept = self.kept.at(entries, members)
        d = self.on_diagonal - kept.values[:, self.positions]
        jacobian = -kept.gradient[..., self.positions]
        values, slopes = self.monomials.at(d)
        gradient = jacobian @ slopes

        def curvature(coefficients: Array) -> Array:
            in_d = self.monomials.hessian(coefficients, slopes)
            on_kept = np.zeros((*coefficients.shape[:2], kept.values.shape[1]))
            on_kept[..., self.positions] = -coefficients @ slopes.mT
            return jacobian[:, None] @ in_d @ jacobian.mT[:, None] + kept.curvature(on_kept)

        series = self.probe_series.mean(axis=0)
        bending = curvature(np.broadcast_to(series, (len(d), 1, len(series))))[:, 0]
        return Weights(
            values,
            gradient,
            curvature,
            kept.log_det + Jet(self.log_det + values @ series, gradient @ series, bending),
            lambda deviance_slopes: self._error(d, values, deviance_slopes),
        )

    def _error(self, d: Array, values: Array, deviance_slopes: Array) -> Array:
        """The next term, as the last two foretell it, plus twice the probes' standard error."""
        order, degree, probes = self.monomials.order, self.monomials.degree, self.probe_series
        ratio = np.minimum(np.abs(d * self.reach).max(axis=1), 1)
        terms = deviance_slopes * values[:, None]
        terms[:, 0] += probes.mean(axis=0) * values
        error = (values @ probes.T).std(axis=1) * 2 / np.sqrt(len(probes))
        for known in range(max(order - 1, 2), order + 1):
            size = np.abs(terms[..., degree == known].sum(axis=2)).sum(axis=1)
            error += size * ratio ** (order + 1 - known)
        return error
