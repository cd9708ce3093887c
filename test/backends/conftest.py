import contextlib
import sys

import pytest
from support import simulated_gpu

from dyolo_ros.backends.tensorrt.cuda import find_gpu
from dyolo_ros.backends.tensorrt.library import import_tensorrt
from dyolo_ros.errors import BackendError
from dyolo_ros.model_files.loader import list_shipped_models, load_model

TENSORRT_DEPENDENT_MODULES = [
    *(f"dyolo_ros.backends.tensorrt.{name}" for name in ("builder", "runner", "engines")),
    "dyolo_ros.commands.jobs.engine_measurement",
]


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    """Point XDG_CACHE_HOME at an empty directory, and return the package's cache directory in it."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "dyolo_ros"


@pytest.fixture(scope="session", params=sorted(list_shipped_models().keys() - {"large"}))
def shipped_graph(request):
    """Return a shipped model's static graph. `large` is ten copies of `default`, and has its own tests."""
    return load_model(request.param).graph


@pytest.fixture
def gpu():
    """Return the real GPU, or skip the test if there is none."""
    try:
        return find_gpu()
    except BackendError as error:
        pytest.skip(f"needs an NVIDIA GPU: {error}")


@pytest.fixture
def gpu_with_runtime(gpu):
    """Return the real GPU, or skip the test if neither TensorRT nor TensorRT-RTX is installed."""
    try:
        import_tensorrt()
    except BackendError as error:
        pytest.skip(str(error))
    return gpu


@pytest.fixture
def cudart():
    """Return the real CUDA bindings, or skip the test if the machine has a GPU."""
    bindings = pytest.importorskip("cuda.bindings.runtime")
    with contextlib.suppress(RuntimeError):  # some releases raise this without a driver
        if not int(bindings.cudaGetDeviceCount()[0]):
            pytest.skip("this machine has a real GPU, which the tests marked gpu use")
    return bindings


@pytest.fixture
def simulated_tensorrt(cudart, monkeypatch):
    """Install and yield a simulated TensorRT, whose `cuda` attribute is the simulated CUDA."""
    library = simulated_gpu.SimulatedTensorRt(simulated_gpu.SimulatedCuda(cudart))
    monkeypatch.setitem(sys.modules, "cuda.bindings.runtime", library.cuda)
    monkeypatch.setitem(sys.modules, "tensorrt", library)
    unload_tensorrt_modules()
    yield library
    unload_tensorrt_modules()


@pytest.fixture
def set_tensorrt_version(simulated_tensorrt):
    """Return a function that sets the version of the simulated TensorRT."""

    def set_version(version):
        simulated_tensorrt.__version__ = version
        unload_tensorrt_modules()

    return set_version


@pytest.fixture
def replace_with_rtx(simulated_tensorrt, monkeypatch):
    """Return a function that uninstalls the simulated TensorRT and installs it as TensorRT-RTX."""

    def install_rtx(module_name="tensorrt_rtx"):
        for name in ("tensorrt", "tensorrt_rtx", "tensorrt_rtx_bindings"):
            monkeypatch.setitem(sys.modules, name, simulated_tensorrt if name == module_name else None)
        simulated_tensorrt.__name__ = module_name
        unload_tensorrt_modules()

    return install_rtx


def unload_tensorrt_modules():
    for name in TENSORRT_DEPENDENT_MODULES:
        if sys.modules.pop(name, None):
            package_name, _, attribute = name.rpartition(".")
            delattr(sys.modules[package_name], attribute)  # or `from package import module` would find it
