"""`fluxbroker classify` on a HATS catalogue, with real worker processes."""

import json
import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager

import lsdb
import psutil
import pyarrow.parquet as pq
import pytest
from distributed import LocalCluster
from hats.io.validation import is_valid_catalog

from broker.archive.job import Options
from broker.archive.run import classify_folder
from broker.base.errors import FluxbrokerError
from broker.base.release import RELEASE
from broker.bench import release
from tests.archive.catalogs import assert_same, stored
from tests.support import COMMAND, fluxbroker, wait_for


def finished(folder):
    """Each partition's file, with what changes if it is written again."""
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.rglob("Npix=*")}


@contextmanager
def running(*arguments, ctrl_c=signal.SIG_DFL):
    command = [*COMMAND, "classify", *map(str, arguments)]
    with psutil.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, ctrl_c),
    ) as run:
        try:
            yield run
        finally:
            if run.poll() is None:
                os.killpg(run.pid, signal.SIGKILL)


def stopped_while_writing(run, output):
    """A worker, frozen in the middle of a partition, after others have been finished."""

    def freeze():
        assert run.poll() is None, run.stderr.read()
        for child in run.children(recursive=True) if finished(output) else ():
            child.suspend()
            if any("unfinished" in file.path for file in child.open_files()):
                return child
            child.resume()
        return None

    return wait_for(freeze)


def test_a_run_survives_a_killed_worker_and_gives_the_answers_of_classify(
    rubin, expected, tmp_path
):
    output = tmp_path / "out"
    with running(rubin, "-o", output, "--workers", 2) as run:
        worker = stopped_while_writing(run, output)
        sockets = [s for one in (run, *run.children(recursive=True)) for s in one.net_connections()]
        assert {address.ip for address in listening(sockets)} == {"127.0.0.1"}
        for address in listening(run.net_connections()):  # no dashboard, nor any other page
            assert b" 200 " not in answer_to(b"GET /health HTTP/1.0\r\n\r\n", address)
        worker.kill()
        said = run.communicate()[1]
    assert run.returncode == 0, said
    assert_same(stored(output), expected)
    assert is_valid_catalog(output, strict=True)
    n = len(lsdb.open_catalog(rubin).get_healpix_pixels())
    assert f"1 of {n} partitions" in said and f"{n} of {n} partitions" in said
    assert "diaObjectForcedSource: Rubin's sources" in said and "Traceback" not in said
    assert f"Classified {(expected['status'] == 'classified').sum()} of 240 objects" in said

    one = stored(output).iloc[0]
    near = lsdb.open_catalog(output).cone_search(one["ra"], one["dec"], 1.0).compute()
    assert near["object_id"].tolist() == [one["object_id"]]
    record = json.loads((output / "fluxbroker.json").read_text())
    assert (record["release"], record["catalogs"]) == (RELEASE, one["catalogs"])
    assert record["model"][one["model"]] == one["model_version"]


def listening(sockets):
    return [one.laddr for one in sockets if one.status == psutil.CONN_LISTEN]


def answer_to(request, address):
    with socket.create_connection(address, timeout=2) as connection:
        connection.sendall(request)
        try:
            return connection.recv(100)
        except OSError:
            return b""


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_a_stopped_run_goes_on_without_redoing_partitions(stop, rubin, expected, tmp_path):
    output = tmp_path / "out"
    with running(rubin, "-o", output, "--workers", 1) as run:
        worker = stopped_while_writing(run, output)
        family = run.children(recursive=True)
        os.killpg(run.pid, stop) if stop == signal.SIGINT else run.kill()
        worker.resume()
        said = run.communicate()[1]
    assert not psutil.wait_procs(family, 60)[1]
    assert stop == signal.SIGKILL or (run.returncode == 130 and "Traceback" not in said), said
    before = finished(output)
    with pytest.raises(FileNotFoundError):  # so nobody takes a part for the whole
        lsdb.open_catalog(output)

    fluxbroker("classify", rubin, "-o", output, "--workers", 1)
    assert before.items() < finished(output).items()
    assert_same(stored(output), expected)
    assert is_valid_catalog(output, strict=True) and not (output / "unfinished").exists()


def test_a_scripts_background_run_keeps_its_workers_through_ctrl_c(rubin, expected, tmp_path):
    output = tmp_path / "out"
    with running(rubin, "-o", output, "--workers", 1, ctrl_c=signal.SIG_IGN) as run:
        wait_for(lambda: finished(output))
        os.killpg(run.pid, signal.SIGINT)
        said = run.communicate(timeout=120)[1]
    assert run.returncode == 0, said
    assert_same(stored(output), expected)


@pytest.fixture(scope="module")
def scheduler():
    """A user's own cluster, whose worker has threads."""
    loopback = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", **loopback) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def small(parts, tmp_path):
    release.write_catalog(parts[:3], tmp_path / "small")
    return tmp_path / "small"


@pytest.fixture
def classify(small, scheduler):
    def run(output, **changes):
        options = Options(None, None, "compiled", (), None)._replace(**changes)
        return classify_folder(
            small, output, options, workers=1, scheduler=scheduler, on_progress=lambda *_: None
        )

    return run


def test_on_the_users_cluster_a_damaged_partition_stops_no_other(small, scheduler, expected):
    damaged, output = next(iter(finished(small))), small.with_name("out")
    command = ("classify", "small", "-o", "out", "--scheduler", scheduler)
    damaged.rename(whole := small.with_name("whole"))
    damaged.write_bytes(bytes(whole.stat().st_size))
    shutil.copystat(whole, damaged)
    said = fluxbroker(*command, status=1, cwd=small.parent).stderr
    assert f"Could not classify {damaged}" in said and "2 of 3 partitions are finished, and" in said
    before = finished(output)

    whole.replace(damaged)
    fluxbroker(*command, cwd=small.parent)
    assert len(before) == 2 and before.items() < finished(output).items()
    found = stored(output)
    assert len(found) == 60
    assert_same(found, expected[expected["object_id"].isin(found["object_id"].tolist())])


def test_a_resumed_run_mixes_no_answers(small, classify, tmp_path, monkeypatch):
    output = tmp_path / "out"
    statuses = classify(output).statuses
    next(iter(finished(output))).unlink()
    before = finished(output)
    prior = tuple(dict.fromkeys(("Ia", "Ibc", "II", "SLSN-I", "other"), 1.0).items())
    for change in ({"model": "ztf"}, {"prior": prior}, {"forecast": 2.0}, {"flux_unit": "uJy"}):
        with pytest.raises(FluxbrokerError, match=rf"differs in its [\w, ]*{next(iter(change))}"):
            classify(output, **change)
    with monkeypatch.context() as patch:
        patch.setenv("FLUXBROKER_DEFAULT_CATALOGS", "off")
        with pytest.raises(FluxbrokerError, match="differs in its catalogs"):
            classify(output)
    assert finished(output) == before
    assert classify(output).statuses == statuses

    path = next(iter(finished(small)))
    pq.write_table(pq.ParquetFile(path).read()[1:], path)
    with pytest.raises(FluxbrokerError, match="differs in its input"):
        classify(output)


def test_a_worker_with_other_catalogues_gives_no_answers(classify, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("FLUXBROKER_DEFAULT_CATALOGS", "off")  # here, but not in the worker
    with pytest.raises(FluxbrokerError, match="0 of 3 partitions"):
        classify(tmp_path / "out")
    assert "a worker has the catalogues GLADE" in caplog.text and not finished(tmp_path / "out")


def test_a_partition_may_be_a_folder_or_have_no_rows(small, classify, tmp_path):
    for number, path in enumerate(finished(small)):
        objects = pq.ParquetFile(path).read()[: 5 * number]
        path.unlink()
        path.with_suffix("").mkdir()
        pq.write_table(objects[:2], path.with_suffix("") / "a.parquet")
        pq.write_table(objects[2:], path.with_suffix("") / "b.parquet")
    properties = small / "hats.properties"
    properties.write_text(properties.read_text().replace("=.parquet", "=/"))
    assert classify(tmp_path / "out").statuses.total() == 15 == len(stored(tmp_path / "out"))
    assert is_valid_catalog(tmp_path / "out", strict=True)


def test_nothing_of_the_users_is_overwritten(small, classify, tmp_path):
    shutil.copytree(small, tmp_path / "theirs")
    (tmp_path / "notes").write_text("mine")
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    for name, words in {
        "theirs": "holds files that `classify` did not write",
        "small": "within the input",
        "small/answers": "within the input",
        "notes": "give a new folder",
        "answers.csv": "give a new folder",
    }.items():
        with pytest.raises(FluxbrokerError, match=words):
            classify(tmp_path / name)
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


@pytest.mark.parametrize("words", ["archive --repeats 1", "release"])
def test_the_benchmarks_run_and_find_the_answers_equal(words):
    said = fluxbroker("bench", *words.split(), "--objects", 120, "--json").stdout
    medians = {one["name"]: one["median"] for one in map(json.loads, said.splitlines())}
    if "archive" in words:  # with so few objects, a rate that leaves out the start is only noise
        assert medians["Answers that differ from plain's"] == 0
    else:
        assert len(medians) == 5 and min(medians.values()) > 0
