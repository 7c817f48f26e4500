"""Simulation models with nonlinear effects, interactions or heteroscedastic noise."""

from collections.abc import Callable

import numpy as np

from satcausal.studies import recorded
from satcausal.studies.recorded import ActingModel, Curve

WEIGHTS = (0.7, 1.3)  # of a standardised effect; each is then plain to see in 500 rows
# Fast-growing terms are held constant beyond this many standard deviations. Otherwise each generation would
# have heavier tails than the last.
REACH = 3.0
WAVES = 20  # enough random cosines to resemble a draw from a Gaussian process
SLIGHT_BEND = 0.25  # the height of a wave beside a line of slope 1
SPREAD_SLOPE = 0.5  # of the noise's log standard deviation in the parent that sets it


def _within_reach(values: np.ndarray) -> np.ndarray:
    return values.clip(-REACH, REACH)


def _line(_rng: np.random.Generator) -> Curve:
    return lambda x: x


def _saturating(rng: np.random.Generator) -> Curve:
    steepness, middle = rng.uniform(1, 2), rng.uniform(-0.5, 0.5)
    return lambda x: np.tanh(steepness * (x - middle))


def _exponential(rng: np.random.Generator) -> Curve:
    rate = rng.uniform(0.6, 1) * rng.choice([-1, 1])
    return lambda x: np.exp(rate * _within_reach(x))


def _parabola(rng: np.random.Generator) -> Curve:
    vertex = rng.uniform(-0.5, 0.5)
    return lambda x: (_within_reach(x) - vertex) ** 2


def _bell(rng: np.random.Generator) -> Curve:
    peak = rng.uniform(-0.5, 0.5)
    return lambda x: np.exp(-((x - peak) ** 2))


def _smooth(rng: np.random.Generator) -> Curve:
    """Random Fourier features of a Gaussian kernel with bandwidth 1."""
    heights, frequencies = rng.normal(size=(2, WAVES))
    phases = rng.uniform(0, 2 * np.pi, WAVES)
    return lambda x: np.cos(np.outer(x, frequencies) + phases) @ heights


def _slight(rng: np.random.Generator) -> Curve:
    phase = rng.uniform(0, 2 * np.pi)
    return lambda x: x + SLIGHT_BEND * np.sin(x + phase)


class StandardisedModel(ActingModel):
    """Each edge adds a weighted curve of its source. Every curve and every variable has variance 1."""

    recorders: tuple[Callable[[np.random.Generator], recorded.Recorder], ...] = (recorded.continuous,)
    shapes: tuple[Callable[[np.random.Generator], Curve], ...] = (_line,)  # each edge draws one of these
    noise_size = 0.6  # the standard deviation of the noise, hidden causes included

    def _draw_parameters(self, rng: np.random.Generator) -> None:
        super()._draw_parameters(rng)
        self.effects = np.sign(self.effects) * rng.uniform(*WEIGHTS, self.effects.shape)
        self.loadings /= np.linalg.norm(self.loadings, axis=0)
        self.curves = {
            (parent, child): self.shapes[rng.integers(len(self.shapes))](rng)
            for parent, child in np.argwhere(self.effects).tolist()
        }

    def _latent(self, node: int, acting: np.ndarray, effects: np.ndarray, noise: np.ndarray) -> np.ndarray:
        parents = np.flatnonzero(effects).tolist()
        if not parents:
            return noise
        curves = [self._standard((at, node), self.curves[at, node](acting[:, at])) for at in parents]
        total = effects[parents] @ curves + self._rest(node, acting[:, parents], self.noise_size * noise)
        return self._standard(node, total)

    def _rest(self, node: int, parents: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """The part of a variable that is not a sum of its parents' separate effects."""
        return noise


class SaturatingModel(StandardisedModel):
    shapes = (_saturating, _exponential)


class PeakedModel(StandardisedModel):
    shapes = (_parabola, _bell)


class SmoothModel(StandardisedModel):
    shapes = (_smooth,)


class SlightCurvesModel(StandardisedModel):
    shapes = (_slight,)
    noise_size = 0.25


class MixedCurvesModel(StandardisedModel):
    recorders = (recorded.continuous, recorded.binary, recorded.ordinal, recorded.log_normal)
    shapes = (_saturating, _exponential, _parabola, _bell)


class InteractionModel(StandardisedModel):
    """Straight lines, and the product of each parent with the next."""

    def _rest(self, node: int, parents: np.ndarray, noise: np.ndarray) -> np.ndarray:
        factors = _within_reach(parents.T)
        products = enumerate(factors[:-1] * factors[1:])
        return noise + sum(self._standard((node, "product", at), product) for at, product in products)


class HeteroscedasticModel(StandardisedModel):
    """Straight lines, with noise whose spread grows with the first parent."""

    def _rest(self, node: int, parents: np.ndarray, noise: np.ndarray) -> np.ndarray:
        return noise * np.exp(SPREAD_SLOPE * _within_reach(parents[:, 0]))
