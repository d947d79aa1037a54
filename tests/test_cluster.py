"""Streaming and Dask, against a real scheduler and workers on loopback."""

import json
import os
import socket
import subprocess
import sys

import dask.dataframe as dd
import pandas as pd
import pytest
from distributed import Client

import lmmkd
from lmmkd import cluster
from lmmkd.errors import ClusterError, LimitError
from lmmkd.model.cells import Needs, tally
from tests import tables

FORMULA = "rating ~ kind + scale(x) + (1 | user) + (1 | item)"


@pytest.fixture(scope="module")
def table():
    table = (
        tables.crossed(rows=6000, items=30)
        .sort_values("kind")
        .assign(w=lambda rows: 1 + rows.index % 3)
    )
    table.loc[::50, "x"] = None
    return table


@pytest.fixture(scope="module")
def parts(table, tmp_path_factory):
    """Sorted by kind, so that the parts have different levels."""
    folder = tmp_path_factory.mktemp("parts")
    for part in range(12):
        table.iloc[500 * part : 500 * (part + 1)].to_parquet(
            folder / f"{part:02}.parquet", index=False
        )
    return folder


@pytest.fixture(scope="module")
def dask_cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    shared = [
        "--scheduler-file",
        "scheduler.json",
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    commands = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *command, *shared], cwd=folder, stderr=subprocess.DEVNULL
        )
        for command in commands
    ]
    try:
        with Client(
            scheduler_file=str(folder / "scheduler.json"), timeout=60, set_as_default=False
        ) as client:
            client.wait_for_workers(2, timeout=60)
        yield json.loads((folder / "scheduler.json").read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("formula", [FORMULA, "rating ~ 0 + kind + (1 | site)"])
def test_chunks_give_the_whole_tables_fit(table, parts, formula, weights):
    whole = lmmkd.fit(formula, table, weights=weights)
    for chunked in (parts, dd.from_pandas(table, npartitions=5, sort=False)):
        model = lmmkd.fit(formula, chunked, weights=weights)
        assert (model.deviance, model.notes) == (
            pytest.approx(whole.deviance, rel=1e-10),
            whole.notes,
        )
        pd.testing.assert_frame_equal(model.fixed_effects, whole.fixed_effects, rtol=1e-4)


def test_a_shuffled_frame_is_computed_once(table):
    reads = []

    def part(number):
        reads.append(number)
        return table.iloc[number::8]

    frame = dd.from_map(part, range(8), meta=table.head(0)).shuffle("item", shuffle_method="tasks")
    assert lmmkd.fit(FORMULA, frame).deviance == pytest.approx(lmmkd.fit(FORMULA, table).deviance)
    assert sorted(reads) == list(range(8))


def test_cells_do_not_grow_with_the_rows(parts):
    assert len(tally(lmmkd.data.open_source(parts), Needs(("kind", "site"), "rating"))) == 15


def test_the_memory_limit_stops_the_reading(parts, monkeypatch):
    monkeypatch.setenv("LMMKD_MEMORY_GB", "0.0001")
    with pytest.raises(LimitError, match=r"Summing the rows \([1-3] of 12 parts"):
        lmmkd.fit(FORMULA, parts)
    with pytest.raises(LimitError, match=r"Holding the rows \([1-8] of 12 parts"):
        lmmkd.read(parts)


@pytest.mark.xdist_group("cluster")
def test_a_cluster_gives_the_one_machine_results_even_if_a_worker_stops(table, parts, dask_cluster):
    address, workers = dask_cluster
    alone, scan = lmmkd.fit(FORMULA, parts), lmmkd.scan(parts, "site", factor="kind")
    frame = dd.from_pandas(table, npartitions=5, sort=False)
    assert lmmkd.fit(FORMULA, frame, scheduler=address).deviance == pytest.approx(
        alone.deviance, rel=1e-10
    )
    pd.testing.assert_frame_equal(
        lmmkd.scan(parts, "site", factor="kind", scheduler=address).slices, scan.slices
    )

    with Client(address) as client:
        shuffled = lmmkd.fit(FORMULA, frame.shuffle("item"))
        assert shuffled.deviance == pytest.approx(alone.deviance, rel=1e-10)
        persisted = lmmkd.fit(FORMULA, frame.persist(), scheduler=client)
        with pytest.raises(ClusterError, match="in a cluster's memory"):
            lmmkd.fit(FORMULA, frame.persist(), scheduler="local")
    assert persisted.deviance == pytest.approx(alone.deviance, rel=1e-10)

    def stop_one_midway(label, done, total):
        if (label, done) == ("Reading", 3):
            workers[0].kill()

    assert (
        lmmkd.fit(FORMULA, parts, scheduler=address, progress=stop_one_midway).deviance
        == alone.deviance
    )
    assert workers[0].wait(10) != 0


@pytest.mark.xdist_group("cluster")
def test_a_scheduler_with_no_workers_is_reported(parts, dask_cluster, monkeypatch):
    address, workers = dask_cluster
    for worker in workers:
        worker.kill()
    monkeypatch.setattr(cluster, "NO_WORKER_SECONDS", 0.5)
    with pytest.raises(ClusterError, match="no workers"):
        lmmkd.fit(FORMULA, parts, scheduler=address)


def test_local_processes_need_no_main_guard_and_open_no_port(parts, tmp_path):
    (tmp_path / "script.py").write_text(f"""
import lmmkd, psutil
seen = set()
def look(*_):
    for process in (psutil.Process(), *psutil.Process().children()):
        seen.add((process.pid, len(process.net_connections())))
print(lmmkd.fit({FORMULA!r}, {str(parts)!r}, scheduler="local", progress=look).deviance)
print(len(seen), sum(sockets for _, sockets in seen))
""")
    printed = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, timeout=100)
    deviance, processes, sockets = map(float, printed.split())
    assert deviance == pytest.approx(lmmkd.fit(FORMULA, parts).deviance, rel=1e-10)
    assert processes > 1 and sockets == 0


def test_a_local_process_that_stops_is_reported():
    with pytest.raises(ClusterError, match="stopped"), cluster.connected("local") as mapper:
        list(mapper(os._exit, [1]))


def test_an_unreachable_scheduler_is_a_clear_error(command):
    with socket.socket() as reserved:  # ours, and not listening
        reserved.bind(("127.0.0.1", 0))
        outcome = command(
            "fit", "demo", "--scheduler", f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        )
    assert outcome.code == 2
    assert "Cannot reach a Dask scheduler" in outcome.err
