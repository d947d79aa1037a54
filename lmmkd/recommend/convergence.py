"""Split R-hat and effective sample size, as in Gelman et al., Bayesian Data Analysis, 3rd edition.

`draws` is (chains, draws, parameters); each result is (parameters,).
"""

import numpy as np

RHAT_LIMIT = 1.05


def rhat(draws: np.ndarray) -> np.ndarray:
    """Near 1 once every half of every chain shows the same distribution."""
    within, overall = _variances(_halves(draws))
    return np.sqrt(overall / within)


def effective_size(draws: np.ndarray) -> np.ndarray:
    """How many independent draws would estimate the mean as well, by Geyer's monotone sequence."""
    halves = _halves(draws)
    chains, length, _ = halves.shape
    within, overall = _variances(halves)
    spectrum = np.fft.rfft(halves - halves.mean(axis=1, keepdims=True), 2 * length, axis=1)
    covariances = np.fft.irfft((np.abs(spectrum) ** 2).mean(axis=0), axis=0)[:length] / length
    correlations = 1 - (within - covariances) / overall
    pairs = correlations[:-1:2] + correlations[1::2]
    time = 2 * np.minimum.accumulate(np.maximum(pairs, 0)).sum(axis=0) - 1
    return chains * length / np.maximum(time, 1)


def _halves(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]])


def _variances(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    length = chains.shape[1]
    within = chains.var(axis=1, ddof=1).mean(axis=0)
    return within, within * (length - 1) / length + chains.mean(axis=1).var(axis=0, ddof=1)
