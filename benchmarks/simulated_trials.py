"""Does a twin's plain Cox interval cover a simulated trial's true hazard ratio?

python benchmarks/simulated_trials.py [--trials 200] [--first-seed 0]
"""

import argparse

import numpy as np
import polars as pl
from statsmodels.duration.hazard_regression import PHReg

import tabletwin


def trial(hazard_ratio, rng):
    """Age and stage also act on the hazard; sex and BMI do not."""
    rows = int(rng.integers(200, 1000))
    arm, stage = rng.integers(2, size=rows), rng.integers(1, 4, rows)
    age = rng.normal(62, 10, rows).round()
    hazard = hazard_ratio**arm * np.exp(0.02 * (age - 62) + 0.3 * (stage - 2))
    death, censoring = rng.exponential(900 / hazard), rng.uniform(200, 1800, rows)
    return pl.DataFrame(
        {
            "arm": arm,
            "age": age,
            "stage": stage,
            "sex": rng.choice(["F", "M"], rows),
            "bmi": rng.normal(26, 4, rows).round(1),
            "days": np.ceil(np.minimum(death, censoring)),
            "died": (death <= censoring).astype(int),
        }
    )


def log_hazard_ratio(table):
    design = table.select("arm", "age", "stage").to_numpy().astype(float)
    fit = PHReg(table["days"].to_numpy(), design, table["died"].to_numpy()).fit()
    return fit.params[0], fit.bse[0]


def estimates(hazard_ratio, seeds):
    """Return estimates and errors, each indexed [real or twin, trial]."""
    found = []
    for seed in seeds:
        real = trial(hazard_ratio, np.random.default_rng([seed, round(100 * hazard_ratio)]))
        twin = tabletwin.fit(real, target="died", seed=seed).sample(seed=seed)
        found.append([log_hazard_ratio(real), log_hazard_ratio(twin)])
    return np.array(found).T


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    asked = parser.parse_args()
    for hazard_ratio in (0.65, 1.0):
        seeds = range(asked.first_seed, asked.first_seed + asked.trials)
        values, errors = estimates(hazard_ratio, seeds)
        covered = (np.abs(values - np.log(hazard_ratio)) < 1.96 * errors).mean(1)
        significant = (np.abs(values) > 1.96 * errors).mean(1)
        distance = np.sqrt(np.mean(((values[1] - values[0]) / errors[0]) ** 2))
        print(
            f"hazard ratio {hazard_ratio}: covered {covered[1]:.1%} (real {covered[0]:.1%}), "
            f"significant {significant[1]:.1%} (real {significant[0]:.1%}), "
            f"twin from real {distance:.2f} standard errors (root mean square)"
        )


if __name__ == "__main__":
    main()
