"""Polynomials in a few variables, with their derivatives."""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from lmmkd.engine.linalg import Array

type Monomial = tuple[int, ...]  # its variables in order, each repeated as often as its power


class Monomials:
    """Every monomial in `n` variables up to degree `order`, lowest first."""

    def __init__(self, n: int, order: int) -> None:
        self.order = order
        terms = [t for k in range(order + 1) for t in combinations_with_replacement(range(n), k)]
        self.index = {term: position for position, term in enumerate(terms)}
        self.degree = np.array([len(term) for term in terms])
        # Padded with variable `n`, which stands for the constant one.
        self.factors = np.array([term + (n,) * (order - len(term)) for term in terms])
        lower = terms[: np.searchsorted(self.degree, order)]
        # Lower monomial i times variable a is monomial raised[a, i], of power[a, i] in a.
        self.raised = np.array([[self.position((*t, a)) for t in lower] for a in range(n)])
        self.power = np.array([[t.count(a) + 1 for t in lower] for a in range(n)])

    def position(self, variables: Monomial) -> int:
        return self.index[tuple(sorted(variables))]

    def at(self, d: Array) -> tuple[Array, Array]:
        """Values (B, J) and gradients (B, n, J) at `d` (B, n)."""
        values = np.concatenate([d, np.ones((len(d), 1))], axis=1)[:, self.factors].prod(axis=2)
        gradient = np.zeros((*d.shape, values.shape[1]))
        lower = values[:, None, : self.raised.shape[1]]
        gradient[:, np.arange(d.shape[1])[:, None], self.raised] = self.power * lower
        return values, gradient

    def hessian(self, coefficients: Array, gradient: Array) -> Array:
        """Of the polynomials with `coefficients` (B, k, J), given `at`'s gradient: (B, k, n, n)."""
        derived = coefficients[..., self.raised] * self.power
        return derived @ gradient[:, None, :, : self.raised.shape[1]].mT


@cache
def monomials(n: int, order: int) -> Monomials:
    return Monomials(n, order)
