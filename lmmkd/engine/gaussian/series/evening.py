"""Coordinates in which every level has, on average, one unit of information about each effect.

A stratum's columns fall into *sectors*: sets of directions whose covariance is one small matrix,
repeated. Most strata are one sector. A film with an intercept, a trend and seven slots has a sector
of two directions for the first two, and five copies of a sector of one for what they leave. Its
covariance then moves by four variables, not by twenty-eight.
"""

from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement, groupby

import numpy as np
from scipy import sparse

from lmmkd.engine.gaussian.series.coefficients import Variable
from lmmkd.engine.gaussian.shrinkage import Joined, Shrinkage
from lmmkd.engine.layout import Layout, Stratum
from lmmkd.engine.linalg import Array


@dataclass(frozen=True, eq=False)
class _Sector:
    patterns: Array  # (m, size, size): how each parameter moves its evened covariance
    count: int  # how often it occurs
    rows: list[slice]  # each of its directions' place among the evened columns; none for a spread
    reach: float = 1.0  # the size of U in the levels where it counts


class Evening:
    """At the centre `root`, from each large level's `information` (levels, width, width) about its
    columns of ZΛ, and the number of rows in each spread."""

    def __init__(
        self, layout: Layout, root: Array, information: list[Array], n_rows: list[int]
    ) -> None:
        m, self.least_information = layout.n_large_parameters, 1.0
        sectors = [
            _Sector(np.eye(m)[:, index, None, None] / spread, n_rows[index + 1], [])
            for index, spread in enumerate(layout.spreads(root)[1:])
        ]
        bands: list[sparse.csr_array] = []
        for grouping, blocks in zip(layout.large, information, strict=True):
            for stratum, own in zip(grouping.strata, grouping.split(blocks), strict=True):
                for directions in _directions(stratum) if stratum.levels else ():
                    sectors.append(self._even(layout, stratum, root, directions, own, bands))
        self.evener = sparse.vstack(bands, format="csr")

        # Spreads stay first, and sectors of one size are evaluated together.
        sectors.sort(key=lambda sector: sector.patterns.shape[1])
        centre = layout.entries(root @ root.T)[:m]
        self.variables: list[Variable] = []  # those of the groupings
        shrinkages, positions, on_diagonal, reach, start = [], [], [], [], 0
        for size, group in groupby(sectors, lambda sector: sector.patterns.shape[1]):
            alike = list(group)
            patterns = np.stack([sector.patterns for sector in alike], axis=-1)
            base = np.eye(size)[..., None] - np.tensordot(centre, patterns, 1)
            shrinkages.append(Shrinkage(base, patterns, np.array([[s.count for s in alike]])))
            for place, sector in enumerate(alike):
                for i, j in combinations_with_replacement(range(size), 2):
                    positions.append(start + (i * size + j) * len(alike) + place)
                    on_diagonal.append(float(i == j))
                    reach.append(sector.reach)
                    if sector.rows:
                        self.variables.append(partial(_swapped, sector.rows[i], sector.rows[j]))
            start += base.size
        self.kept = Joined(shrinkages)
        self.positions, self.on_diagonal = np.array(positions), np.array(on_diagonal)
        # U links a sector with every other, so at worst with the most uneven one.
        self.reach = np.sqrt(np.array(reach) * max(reach))

    def _even(
        self,
        layout: Layout,
        stratum: Stratum,
        root: Array,
        directions: Array,
        information: Array,
        bands: list[sparse.csr_array],
    ) -> _Sector:
        """The sector of `directions` (copies, width, size). Its evener's rows join `bands`."""
        (copies, width, size), first = directions.shape, directions[0]
        own = directions.mT @ information[:, None] @ directions
        mean = np.linalg.cholesky(_at_least_tiny(own.mean(axis=(0, 1))))
        inverse = np.linalg.inv(mean)
        self.least_information = min(self.least_information, 1 / np.square(inverse).sum())
        squares = np.square(inverse @ own @ inverse.T - np.eye(size)).sum(axis=(2, 3)).ravel()
        reach = max(1.0, np.sqrt(squares @ squares / (squares.sum() + 1e-100)))

        count, rows = stratum.levels * copies, []
        columns = np.arange(stratum.columns.start, stratum.columns.stop, dtype=np.int32)
        columns = columns.reshape(-1, 1, width).repeat(copies, axis=1).ravel()
        starts = np.arange(0, count * width + 1, width, dtype=np.int32)
        for weights in (inverse @ directions.mT).swapaxes(0, 1):
            start = sum(band.shape[0] for band in bands)
            rows.append(slice(start, start + count))
            entries = np.tile(weights.ravel(), stratum.levels), columns, starts
            bands.append(sparse.csr_array(entries, (count, layout.n_large_columns)))

        scale = first @ np.linalg.solve((first.T @ stratum.root(root) @ first).T, mean)
        patterns = np.zeros((layout.n_large_parameters, size, size))
        patterns[stratum.parameters] = scale.T @ stratum.basis @ scale
        return _Sector(patterns, count, rows, reach)


def _directions(stratum: Stratum) -> list[Array]:
    """Each sector's orthonormal directions: (copies, width, size)."""
    if not stratum.has_slots:
        return [np.eye(stratum.width)[None]]
    shared = stratum.loading[:, : -stratum.width]
    axes, size = np.linalg.qr(shared, "complete").Q, shared.shape[1]
    return [axes[None, :, :size], axes[:, size:].T[..., None]]


def _swapped(first: slice, second: slice, columns: Array) -> list[tuple[slice, Array]]:
    """Times the symmetric matrix that has ones where the two sets of rows meet."""
    both = [(first, columns[second]), (second, columns[first])]
    return both[:1] if first == second else both


def _at_least_tiny(matrix: Array) -> Array:
    """Positive definite even where rounding or probing has left an effect no information."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, 1e-10)) @ vectors.T
