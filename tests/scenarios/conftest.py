import contextlib
import os
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("lab")

from lab import Lab, Workshop  # noqa: E402


# Not pytest's own temporary folders, which only their owner may enter.
@pytest.fixture(scope="session")
def workshop():
    with tempfile.TemporaryDirectory(prefix="stackheat-") as folder:
        os.chmod(folder, 0o755)
        mask = os.umask(0o022)
        yield Workshop(Path(folder))
        os.umask(mask)


@pytest.fixture
def lab(workshop):
    with tempfile.TemporaryDirectory(dir=workshop.folder) as folder:
        os.chmod(folder, 0o777)
        lab = Lab(workshop, Path(folder))
        yield lab
        for process in lab.started:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
