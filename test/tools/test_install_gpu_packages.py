"""Tests of the packages that `make setup` selects, with a simulated driver library and a simulated pip."""

import ctypes
import subprocess
from importlib.metadata import PackageNotFoundError
from types import SimpleNamespace

import pytest

from tools import install_gpu_packages

DRIVER_SOURCE = """
int init_status, cuda_version, capability;
int cuInit(unsigned flags) { return init_status; }
int cuDriverGetVersion(int *version) { *version = cuda_version; return 0; }
int cuDeviceComputeCapability(int *major, int *minor, int device) {
    *major = capability / 10; *minor = capability % 10; return 0;
}
"""


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    path = tmp_path_factory.mktemp("driver") / "simulated_driver.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=DRIVER_SOURCE, text=True, check=True
    )
    return ctypes.CDLL(path)


@pytest.fixture
def run_setup(driver, monkeypatch, tmp_path):
    """Return a function that runs the tool on the described machine, and returns pip's arguments or None."""

    def run_scenario(
        cuda_version=13000, capability=89, *, bindings=None, module=None, failure_mode=None, is_jetson=False
    ):
        init_status = 100 if failure_mode == "no device" else 0
        values = {"init_status": init_status, "cuda_version": cuda_version, "capability": capability}
        for name, value in values.items():
            ctypes.c_int.in_dll(driver, name).value = value
        pip_commands = []

        def load_library(name):
            if failure_mode == "no driver":
                raise OSError(f"{name}: cannot open shared object file")
            return driver

        def get_version(name):
            if not bindings:
                raise PackageNotFoundError(name)
            return bindings

        def run_pip(command):
            pip_commands.append(command[command.index("--no-compile") + 1 :])
            return SimpleNamespace(returncode=int(failure_mode == "pip fails"))

        monkeypatch.setattr(ctypes, "CDLL", load_library)
        for name, value in {
            "has_nvidia_gpu": lambda: failure_mode != "no GPU",
            "subprocess": SimpleNamespace(run=run_pip),
            "version": get_version,
            "find_spec": lambda name: name == module,
            "JETSON_RELEASE_PATH": tmp_path if is_jetson else tmp_path / "absent",
        }.items():
            monkeypatch.setattr(install_gpu_packages, name, value)
        install_gpu_packages.main(["numpy==1.21.5"])
        return " ".join(*pip_commands) if pip_commands else None

    return run_scenario


@pytest.mark.parametrize(
    ("machine", "expected"),
    [
        ({}, "cuda-bindings==13.* tensorrt-rtx-cu13"),
        ({"cuda_version": 14000}, "cuda-bindings==13.* tensorrt-rtx-cu13"),
        ({"cuda_version": 12090, "capability": 75}, "cuda-bindings==12.* tensorrt-rtx-cu12"),
        ({"cuda_version": 12020}, "cuda-bindings==12.* tensorrt-cu12"),
        ({"capability": 100}, "cuda-bindings==13.* tensorrt-cu13"),
        (
            {"cuda_version": 12060, "capability": 87, "module": "tensorrt", "is_jetson": True},
            "cuda-bindings==12.*",
        ),
        ({"cuda_version": 12090, "bindings": "13.0.1", "module": "tensorrt_rtx"}, "cuda-bindings==12.*"),
        ({"bindings": "13.0.1"}, "tensorrt-rtx-cu13"),
    ],
)
def test_missing_packages_fit_the_driver_and_keep_the_numpy_pin(run_setup, capsys, machine, expected):
    assert run_setup(**machine) == f"numpy==1.21.5 {expected}"
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    "machine", [{"failure_mode": "no GPU"}, {"bindings": "13.0.1", "module": "tensorrt"}]
)
def test_nothing_is_installed_without_a_gpu_or_a_second_time(run_setup, capsys, machine):
    assert run_setup(**machine) is None
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("machine", "expected_message"),
    [
        ({"failure_mode": "no driver"}, "driver is not installed"),
        ({"failure_mode": "no device"}, "CUDA error 100"),
        ({"failure_mode": "pip fails"}, "pip failed"),
        ({"cuda_version": 11040}, "CUDA 12 or later"),
        ({"capability": 61}, "7.5 or later, got 6.1"),
        ({"capability": 87, "is_jetson": True}, "python3-libnvinfer"),
    ],
)
def test_failure_prints_its_cause_and_is_not_fatal(run_setup, capsys, machine, expected_message):
    run_setup(**machine)
    assert expected_message in capsys.readouterr().err


def test_make_demo_runs_the_tool_before_the_demo(pytestconfig):
    commands = subprocess.check_output(["make", "--dry-run", "demo"], cwd=pytestconfig.rootpath, text=True)
    assert commands.index("tools/install_gpu_packages.py") < commands.index("-m demo street")
