import time

import pytest


@pytest.fixture
def settled():
    """Wait until a runner has nothing to cancel, and give its status."""

    def wait(runner):
        cancel, _, status = runner.children
        deadline = time.monotonic() + 180
        while cancel.layout.display != "none":
            assert time.monotonic() < deadline, status.value
            time.sleep(0.01)
        return status.value

    return wait
