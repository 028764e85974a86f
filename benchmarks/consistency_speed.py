"""The speed of the consistency model.

python -m benchmarks.consistency_speed [nuts] [cores] [features] [scaling] [large]

`nuts` needs the `peers` dependency group. Set OMP_NUM_THREADS=1.
"""

import os
import resource
import sys
from functools import partial
from pathlib import Path
from time import perf_counter, process_time

import joblib
import numpy as np
import pandas as pd
from scipy.special import expit

import symptomkit as sk
from benchmarks.consistency_findings import agreement_fit
from symptomkit.consistency import example_diary, simulate_diary
from symptomkit.consistency.sampler.diagnostics import diagnose
from symptomkit.consistency.simulate import SYMPTOMS, typical_lengths

DIARY8 = Path(__file__).resolve().parents[1] / "tests/references/diary8.csv"
KEYS = {"patient": "patient", "visit": "episode", "items": SYMPTOMS, "levels": [0, 1]}


def timed(work, cores=1):
    """The result, and CPU seconds on one core or wall seconds on more."""
    clock = process_time if cores == 1 else perf_counter
    with joblib.parallel_config(n_jobs=cores):
        begun = clock()
        return work(), clock() - begun


def simulated(n_patients, n_episodes=None, seed=5):
    rng = np.random.default_rng(seed)
    lengths = typical_lengths(n_patients, rng) if n_episodes is None else n_episodes
    diary = simulate_diary(lengths, rng.lognormal(0, 0.3, n_patients), rng.beta(12, 72, n_patients), seed)
    return sk.Panel.from_frame(diary, **KEYS)


def nuts():
    """Effective draws of the score per CPU-second, warm-up included, for the median patient of diary8."""
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
    import jax
    import jax.numpy as jnp
    from jax.scipy.special import log_ndtr
    from numpyro.infer.hmc import hmc

    def agreement(sign, x):
        """Centred propensities and non-centred intensities, which suit NUTS best here."""
        a, b, (mean, log_s, log_w) = x[: sign.shape[1]], x[sign.shape[1] : -3, None], x[-3:]
        prior = log_w - 2 * jnp.logaddexp(0, log_w) - mean**2 / 18 + log_s - jnp.exp(2 * log_s) / 2
        prior -= (((a - mean) ** 2).sum() * jnp.exp(-log_w) + len(a) * log_w + (b**2).sum()) / 2
        return -prior - log_ndtr(sign * (a + b * jnp.exp(log_s))).sum()

    def paper(sign, x):
        log_alpha, log_beta = x[: sign.shape[1]], x[sign.shape[1] : -1, None]
        likelihood = log_ndtr(sign * (log_alpha + log_beta) * jnp.exp(x[-1] / 2))
        return -likelihood.sum() - (x - 0.1 * jnp.exp(x)).sum()

    def chain(potential, sign, key):
        start, step = hmc(partial(potential, sign), algo="NUTS")
        state = start(jnp.zeros(sum(sign.shape) + (3 if potential is agreement else 1)), 500, rng_key=key)
        return jax.lax.scan(lambda state, _: (new := step(state), new.z[-1]), state, length=1500)[1][500:]

    panel, keys = sk.Panel.from_frame(pd.read_csv(DIARY8), **KEYS), jax.random.split(jax.random.PRNGKey(0), 2)
    fits = {
        agreement: {
            "the agreement score alone": agreement_fit,
            "the default fit, both scores": sk.fit_consistency,
        },
        paper: {"the paper's score": partial(sk.fit_consistency, score="paper")},
    }
    for potential, ours in fits.items():
        draws, theirs = [], 0.0
        for sign in agreement_fit(panel, min_episodes=15).diaries.signs:
            run = jax.jit(partial(chain, potential, jnp.asarray(sign, "float32"))).lower(keys[0]).compile()
            chains, seconds = timed(lambda run=run: np.column_stack([np.asarray(run(key)) for key in keys]))
            draws, theirs = [*draws, 100 * expit(chains)], theirs + seconds
        ess = diagnose(np.array(draws))[1]
        print(f"NUTS, {potential.__name__}: {np.median(ess) / theirs:.1f} effective draws a CPU-second")
        for name, fit in ours.items():
            patients, seconds = timed(lambda fit=fit: fit(panel, min_episodes=15).ranking)
            error = np.hypot(patients["mcse"], np.std(draws, axis=(1, 2)) / np.sqrt(ess))
            gap = max(abs(patients["consistency"] - np.mean(draws, axis=(1, 2))) / error)
            rate = patients["ess"].median() / seconds
            ratio = rate * theirs / np.median(ess)
            print(f"  {name}: {rate:.0f}, or {ratio:.0f} times; the largest gap is {gap:.1f} SE", flush=True)


def cores():
    panel = simulated(59)
    for grouped in (False, True):
        one, two = (timed(partial(sk.fit_consistency, panel, grouped=grouped), n)[1] for n in (1, 2))
        print(f"59 patients, grouped={grouped}: {one:.1f} s on one core, {two:.1f} s on two")


def features():
    tables, keys = example_diary(seed=3)
    diary = tables["diary.csv"].merge(tables["diary_patients.csv"]).eval("night = episode % 3 == 0")
    panel, terms = sk.Panel.from_frame(diary, **KEYS), keys["consistency"]["covariates"]
    fit, seconds = timed(partial(sk.fit_consistency, panel))
    print(f"59 patients, CPU seconds\n  default fit: {seconds:.1f}")
    rng = np.random.default_rng(0)
    many = pd.DataFrame(rng.normal(size=(1000, 25))).add_prefix("x").assign(w=rng.gamma(4, 0.25, 1000))
    for name, work in {
        "the paper's score alone": partial(sk.fit_consistency, panel, score="paper"),
        "the same, sum threshold": partial(sk.fit_consistency, panel, score="paper", threshold="sum"),
        "six models compared, the best fitted": partial(sk.compare_consistency, panel),
        "reliability": fit.reliability,
        "sensitivity": fit.sensitivity,
        "regression on 10 covariates": partial(fit.regress, terms[:10]),
        "regression on 21 terms": partial(fit.regress, terms),
        "stepwise over 21 terms": partial(fit.stepwise, terms),
        "comparison within patients": partial(fit.regress, "night"),
        "regression of 1,000 patients on 25": partial(sk.regress_precision, many, "w", list(many)[:25]),
    }.items():
        print(f"  {name}: {timed(work)[1]:.2f}", flush=True)


def scaling():
    for n_patients, n_episodes in ((100, 40), (10, 400), (4, 4000)):
        panel = simulated(n_patients, n_episodes)
        patients, seconds = timed(lambda panel=panel: sk.fit_consistency(panel).patients)
        unranked = patients["rank"].isna().sum()
        print(
            f"{n_episodes} episodes: {seconds / n_patients:.3f} CPU s a diary, {unranked} not ranked",
            flush=True,
        )


def large():
    fit, seconds = timed(partial(sk.fit_consistency, simulated(1000, 100)), cores=2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"1,000 diaries of 100 episodes: {seconds:.0f} s on two cores, {peak:.2f} GB; {fit.converged = }")


def main(*names):
    print(f"First fit, with any compilation: {timed(partial(sk.fit_consistency, simulated(1, 19)))[1]:.1f} s")
    parts = {part.__name__: part for part in (large, cores, features, scaling, nuts)}
    for name in names or parts:
        parts[name]()


if __name__ == "__main__":
    main(*sys.argv[1:])
