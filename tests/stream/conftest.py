import subprocess

import pytest

from tests.support import COMMAND, environment, wait_for


@pytest.fixture
def start_worker(tmp_path):
    """Starts `fluxbroker consume`, and returns once it is reading."""
    started = []

    def start(settings, *arguments):
        log = tmp_path / f"worker{len(started)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                [*COMMAND, "consume", *arguments], stderr=file, env=environment(settings)
            )
        process.log = log.read_text
        started.append(process)
        wait_for(lambda: "Reading" in process.log() or process.poll() is not None)
        assert process.poll() is None, process.log()
        return process

    yield start
    for process in started:
        process.kill()
        process.wait()
