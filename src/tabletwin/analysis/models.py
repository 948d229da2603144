"""Linear, logistic and Cox regression on arrays: statsmodels' fits, and each row's score."""

import warnings
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, special

_ALIASED, _EXACT, _CONVERGED, _ITERATIONS = 1e-9, 1e-20, 1e-3, 60


class Family(StrEnum):
    LINEAR = "linear"
    LOGISTIC = "logistic"
    COX = "Cox"


class Fit(NamedTuple):
    values: np.ndarray
    covariance: np.ndarray
    # The inverse of the scores' derivative, which is the bread of a sandwich estimate.
    bread: np.ndarray
    is_aliased: np.ndarray
    diverges: np.ndarray


@dataclass(frozen=True)
class DesignMatrix:
    """Complete rows, ready to fit. Only a Cox model looks at `time` and `strata`."""

    family: Family
    x: np.ndarray
    y: np.ndarray
    time: np.ndarray
    strata: np.ndarray

    def fit(self) -> Fit:
        """Fit on an orthogonal basis, so that neither units nor repeated columns can stop it."""
        x, (rows, width) = self.x.copy(), self.x.shape
        sizes = np.sqrt((x**2).mean(0))
        sizes[sizes == 0] = 1
        if self.family is Family.COX:
            for members in self._strata():
                x[members] -= x[members].mean(0)
        basis, triangle, order = linalg.qr(x / sizes, mode="economic", pivoting=True)
        triangle /= np.sqrt(rows)
        rank = int((np.abs(triangle.diagonal()) > _ALIASED).sum())
        kept, back = order[:rank], np.zeros((width, rank))
        back[kept] = np.linalg.inv(triangle[:rank, :rank])
        is_aliased = (np.abs(back @ triangle[:rank, rank:]) > 1e-6).any(1)
        is_aliased[order[rank:]] = True
        back /= sizes[:, None]
        # Importing it turns its warnings on, so that must come before they are silenced.
        import statsmodels.tools.sm_exceptions  # noqa: F401

        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            values, bread, scale = self._solve(basis[:, :rank] * np.sqrt(rows))
            values, bread = back @ values, back @ bread @ back.T
            # Under separation, one more Newton step would still move a coefficient, or else
            # every row is fitted so exactly that none has any influence on it.
            influence = self.scores(values) @ bread
            is_settled = np.abs(influence.sum(0)) * np.abs(x).max(0) < _CONVERGED
            is_settled &= np.linalg.norm(influence, axis=0) > _CONVERGED * bread.diagonal() ** 0.5
        diverges = ~is_settled & (self.family is not Family.LINEAR)
        return Fit(values, bread * scale, bread, is_aliased, diverges & ~is_aliased)

    def scores(self, values: np.ndarray, is_at_risk: np.ndarray | bool = True) -> np.ndarray:
        """A Cox model compares each row with those that `is_at_risk` marks."""
        linear = self.x @ values
        if self.family is not Family.COX:
            mean = linear if self.family is Family.LINEAR else special.expit(linear)
            return self.x * (self.y - mean)[:, None]
        scores = np.zeros(self.x.shape)
        columns = self.x, self.y, self.time, linear, np.broadcast_to(is_at_risk, len(linear))
        for rows in self._strata():
            scores[rows] = _cox_scores(*(column[rows] for column in columns))
        return scores

    def root(self) -> np.ndarray | None:
        """Return the coefficients alone, or None. This needs no statsmodels, which is an extra."""
        from scipy import optimize

        sizes = np.where(self.x.std(0) > 0, self.x.std(0), 1)
        with np.errstate(all="ignore"):
            found = optimize.root(
                lambda values: self.scores(values / sizes).mean(0) / sizes,
                np.zeros(len(sizes)),
                method="lm",
            )
        return found.x / sizes if np.abs(found.fun).max() < _CONVERGED else None

    def is_separated(self, values: np.ndarray, terms: np.ndarray) -> bool:
        """Whether some sum of these terms fixes the outcome. Its scores then vanish in every row,
        so that `root` takes a point on the way to infinity for the estimate."""
        x = self.x[:, terms] - self.x[:, terms].mean(0)
        to_basis = np.linalg.lstsq(x, linalg.orth(x, _ALIASED), rcond=None)[0]
        spreads = linalg.svdvals(self.scores(values)[:, terms] @ to_basis)
        return bool((spreads < _CONVERGED * self.y.mean() ** 0.5).any())

    def _strata(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.strata == stratum) for stratum in np.unique(self.strata)]

    def _solve(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        from statsmodels.discrete.discrete_model import Logit
        from statsmodels.duration.hazard_regression import PHReg
        from statsmodels.regression.linear_model import OLS

        if self.family is Family.LINEAR:
            found = OLS(self.y, x).fit()
            # In an exact fit, rounding errors must not pass for significant effects.
            scale = max(found.scale, _EXACT * np.mean(self.y**2))
            return found.params, found.normalized_cov_params, scale
        model: Any = (
            PHReg(self.time, x, self.y, strata=self.strata)
            if self.family is Family.COX
            else Logit(self.y, x)
        )
        # Plain Newton steps overshoot on a skewed covariate, and never come back.
        options = {"min_method": "trust-exact", "gtol": 1e-10, "maxiter": _ITERATIONS}
        values = model.fit(method="minimize", disp=False, **options).params
        return values, np.linalg.inv(-model.hessian(values)), 1.0


def _cox_scores(
    x: np.ndarray, y: np.ndarray, time: np.ndarray, linear: np.ndarray, is_at_risk: np.ndarray
) -> np.ndarray:
    """Return score residuals, with Breslow's treatment of tied times."""
    at = np.unique(time, return_inverse=True)[1]
    risk = np.exp(np.maximum(linear - linear.max(), -300))
    sums = np.column_stack([np.bincount(at, one * is_at_risk) for one in (risk, *(x.T * risk))])
    at_risk = sums[::-1].cumsum(0)[::-1]
    # After the last of them has left, the risk set stays as it was.
    at_risk = at_risk[np.minimum(np.arange(len(sums)), at[is_at_risk].max(initial=0))]
    totals = np.where(at_risk[:, :1] > 0, at_risk[:, :1], np.inf)
    means, hazard = at_risk[:, 1:] / totals, np.bincount(at, y * is_at_risk)[:, None] / totals
    expected = x * hazard.cumsum(0)[at] - (means * hazard).cumsum(0)[at]
    return y[:, None] * (x - means[at]) - risk[:, None] * expected
