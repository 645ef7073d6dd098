import logging
import os
import uuid

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_swallowed_bug(caplog):
    """The service survives its own exceptions by logging them; a test must not."""
    caplog.set_level(logging.INFO, "vllm_watchdog")
    yield
    assert not [record.getMessage() for record in caplog.get_records("call") if record.exc_info]


@pytest.fixture(autouse=True, scope="session")
def state_home(tmp_path_factory):
    """No test, and no fixture of a wider scope, writes to the home of whoever runs it."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state-home"))


@pytest.fixture(autouse=True)
def own_state_home(monkeypatch, tmp_path_factory):
    """No test reads another's state."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state" / uuid.uuid4().hex))


@pytest.fixture(autouse=True)
def no_secrets_of_other_tests(monkeypatch):
    monkeypatch.setattr("vllm_watchdog.redact._known", [])


def pytest_addoption(parser):
    parser.addoption("--first-seed", type=int, default=0, help="play the moving faults on ten seeds from this one")
