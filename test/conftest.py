import logging
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from dyolo_ros.commands.main import main

DDS_TEST_PATHS = ("test/ros/", "test/test_demo.py", "test/test_no_network.py")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Assign one xdist group to tests that could collide on a DDS domain, or that share a slow fixture."""
    for item in items:
        group = item.nodeid.partition("::")[0]
        if group.startswith(DDS_TEST_PATHS):
            group = "dds"
        elif "train_overfitted_model" in item.fixturenames:
            group = "overfitted"
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def shared():
    """Return the directory of test sets beside the checkout, or skip the test if it is absent."""
    data_directory = Path(__file__).parents[2] / "shared" / "data"
    if not data_directory.is_dir():
        pytest.skip("the test sets are not in ../shared/data")
    return data_directory


@pytest.fixture(autouse=True)
def reset_loggers(caplog):
    """Reset the loggers: commands replace their handlers, and NNCF raises the level of pytest's handler."""
    for logger in map(logging.getLogger, ("dyolo_ros", "dyolo_training")):
        logger.handlers, logger.propagate = [], True
        caplog.set_level(logging.WARNING, logger.name)


@pytest.fixture
def run_command(monkeypatch, capfd):
    """Return a function that runs a `main` in this process, and returns its exit `code`, `out` and `err`."""

    def run_main(main_function, *arguments):
        monkeypatch.setattr(sys, "argv", [str(argument) for argument in arguments])
        capfd.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main_function()
        stdout, stderr = capfd.readouterr()
        return SimpleNamespace(code=exit_info.value.code or 0, out=stdout, err=stderr)

    return run_main


@pytest.fixture
def dyolo(run_command):
    """Return a function that runs the `dyolo` command with the given arguments."""
    return partial(run_command, main, "dyolo")
