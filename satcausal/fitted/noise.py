"""The distribution of a regression's standardised residuals: normal, or a kernel estimate."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import ndtr, ndtri

from satcausal.arrays import Floats
from satcausal.evidence.terms.noise import NARROWING

BINS = 2000  # of the grid that holds a kernel estimate, so that a bin is much narrower than the bandwidth
# A mean over the noise is a sum over these slices of its probability, which are thin in the tails.
SLICE_ENDS = np.concatenate([[0], ndtr(np.linspace(-4, 4, 31)), [1]])
SLICE_SHARES = np.diff(SLICE_ENDS)


class NormalNoise:
    slice_means = -np.diff(np.exp(-(ndtri(SLICE_ENDS) ** 2) / 2)) / np.sqrt(2 * np.pi) / SLICE_SHARES

    def quantile(self, shares: Floats) -> Floats:
        return np.asarray(ndtri(shares))

    def log_density(self, residuals: Floats) -> Floats:
        """Up to a constant."""
        return -(residuals**2) / 2


class KernelNoise:
    """A kernel density estimate. It smooths the residuals on an asinh scale, so it is wider in the tails."""

    def __init__(self, residuals: Floats) -> None:
        unit = float(np.quantile(np.abs(residuals - np.median(residuals)), 0.75)) or 1.0
        places = np.arcsinh((residuals - np.median(residuals)) / unit)
        # The score tries Silverman's bandwidth and a narrow one. This lies between the two.
        bandwidth = 1.06 * (places.std() or 1.0) * len(places) ** -0.2 / np.sqrt(NARROWING)
        counts, ends = np.histogram(
            places, BINS, (places.min() - 4 * bandwidth, places.max() + 4 * bandwidth)
        )
        shares = gaussian_filter1d(counts / len(places), bandwidth / (ends[1] - ends[0]), mode="constant")
        shares = (shares + 1e-12) / (shares + 1e-12).sum()
        # Smoothing must not change the mean or the variance.
        ends = np.sinh(ends)
        middles = (ends[1:] + ends[:-1]) / 2
        mean = shares @ middles
        deviation = np.sqrt(shares @ (middles - mean) ** 2)
        self.ends, self.middles = (ends - mean) / deviation, (middles - mean) / deviation
        self.below, self.densities = np.append(0, shares.cumsum()), shares / np.diff(self.ends)
        totals = np.interp(SLICE_ENDS, self.below, np.append(0, (shares * self.middles).cumsum()))
        self.slice_means, self.rows = np.diff(totals) / SLICE_SHARES, len(residuals)

    def quantile(self, shares: Floats) -> Floats:
        return np.interp(shares, self.below, self.ends)

    def log_density(self, residuals: Floats) -> Floats:
        """One imaginary row of Cauchy noise keeps a new residual from being impossible."""
        smoothed = np.interp(residuals, self.middles, self.densities, left=0, right=0)
        return np.log(smoothed + 1 / (np.pi * self.rows * (1 + residuals**2)))
