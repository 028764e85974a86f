"""The same code, on a Dask cluster, gives the same numbers."""

import joblib
import pandas as pd
from distributed import Client, LocalCluster, get_task_stream
from state_studies import TWO_STATES, panel_of, varied

import symptomkit as sk


def analyse():
    trial = panel_of(varied(TWO_STATES, variance=0.8), 80)
    comparison = sk.compare_states(trial, n_states=[2, 3], treatment="arm", bootstrap=20, seed=4)
    diary = panel_of(varied(TWO_STATES, n_visits=22, dropout=0.003, variance=0.5), 6)
    scores = [sk.fit_consistency(diary, grouped=grouped, seed=4).patients for grouped in (False, True)]
    return comparison.table, comparison.best.effects, *scores


def test_a_local_cluster_gives_the_same_numbers():
    here = analyse()
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster), get_task_stream() as tasks, joblib.parallel_config(backend="dask"):
        there = analyse()
    assert len({task["worker"] for task in tasks.data}) == 2
    for ours, theirs in zip(here, there, strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
