"""Install the bindings that test the TensorRT backend without a GPU. Run it with the venv's Python.

Each release gets a directory under <venv>/tensorrt, for PYTHONPATH, with NVIDIA's
bindings. Those of 8.6, 10 and 11 are linked to stub libraries, which is sufficient to generate their
type stubs. TensorRT-RTX is installed with its libraries, and compiles graphs on the CPU. JetPack's
releases have no wheels for a new Python, so they use an older interpreter from PATH. The file `python`
in each directory contains the interpreter's path.
"""

import ast
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

INSTALL_DIRECTORY = Path(sys.prefix, "tensorrt")
STUBGEN_REQUIREMENT = "pybind11-stubgen==3.1.0"


class Release(NamedTuple):
    packages: list[str]
    max_python_minor: int  # the newest supported Python is 3.<max_python_minor>


RELEASES = {
    "8": Release(["tensorrt-bindings==8.6.1", STUBGEN_REQUIREMENT], 11),
    "10": Release(["tensorrt-cu12-bindings==10.3.0", STUBGEN_REQUIREMENT], 12),
    "11": Release(["tensorrt-cu13-bindings==11.4.0.106", STUBGEN_REQUIREMENT], 14),
    "rtx": Release(["tensorrt-rtx-cu13-bindings==1.7.1.116", "tensorrt-rtx-cu13-libs==1.7.1.116"], 14),
}
LIBRARY_NAMES = ["nvinfer", "nvinfer_plugin", "nvonnxparser", "nvparsers"]


def main() -> None:
    for name, release in RELEASES.items():
        directory, requirements = INSTALL_DIRECTORY / name, " ".join(release.packages)
        if (
            (directory / "python").exists()
            and (directory / "ready").exists()
            and (directory / "ready").read_text() == requirements
        ):
            continue
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        try:
            interpreter_path = find_python(release)
        except LookupError as error:
            (directory / "unavailable").write_text(str(error))
            print(f"Skipping TensorRT {name}: {error}")
            continue
        # Another interpreter needs its own ONNX and NumPy, the only dependencies of the builder and runner.
        install_packages(
            interpreter_path,
            directory,
            *release.packages,
            "--no-deps" if interpreter_path == sys.executable else "onnx",
        )
        (directory / "python").write_text(interpreter_path)
        if name != "rtx":
            write_alias_module(directory / "tensorrt.py", "tensorrt_bindings")
            compile_stub_libraries(directory, name)
            generate_type_stubs(interpreter_path, directory)
        (directory / "ready").write_text(requirements)


def find_python(release: Release) -> str:
    """Return the path of an interpreter that `release` has wheels for, or raise LookupError."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise LookupError("NVIDIA's wheels for these tests require Linux on x86-64")
    if sys.version_info.minor <= release.max_python_minor:
        return sys.executable
    for minor in range(release.max_python_minor, 9, -1):
        if path := shutil.which(f"python3.{minor}"):  # may be a version manager's broken shim
            process = subprocess.run([path, "-c", "import sys; print(sys.executable)"], capture_output=True)
            if process.returncode == 0:
                return os.fsdecode(process.stdout.strip())
    raise LookupError(
        f"{release.packages[0]} needs a Python from 3.10 to 3.{release.max_python_minor} in PATH"
    )


def install_packages(interpreter_path: str, directory: Path, *arguments: str) -> None:
    options = ["--quiet", "--only-binary=:all:", "--no-compile", "--target", str(directory)]
    pip_command = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        interpreter_path,
        "install",
        "--root-user-action=ignore",
    ]
    subprocess.run([*pip_command, *options, *arguments], check=True)


def write_alias_module(path: Path, module_name: str) -> None:
    path.write_text(f"from {module_name} import *\nfrom {module_name} import __version__ as __version__\n")


def compile_stub_libraries(directory: Path, major_version: str) -> None:
    """Compile stub TensorRT libraries, with an empty function for each symbol that the bindings import."""
    bindings_path = directory / "tensorrt_bindings" / "tensorrt.so"
    nm_output = subprocess.check_output(["nm", "--dynamic", "--undefined-only", bindings_path], text=True)
    required_symbols = re.findall(r"U (\w*(?:_INTERNAL|Plugin|Parser|parser)\w*)$", nm_output, re.MULTILINE)
    source = "".join(f"void {symbol}(void) {{}}\n" for symbol in required_symbols)
    for library in LIBRARY_NAMES:
        # The bindings search their own directory for libraries.
        path = bindings_path.with_name(f"lib{library}.so.{major_version}")
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=source, text=True, check=True
        )


def generate_type_stubs(interpreter_path: str, directory: Path) -> None:
    stub_directory = directory / "stubs"
    subprocess.run(
        [
            interpreter_path,
            "-m",
            "pybind11_stubgen",
            "tensorrt_bindings",
            "--ignore-all-errors",
            "-o",
            stub_directory,
        ],
        env={**os.environ, "PYTHONPATH": str(directory)},
        check=True,
    )
    write_alias_module(stub_directory / "tensorrt.pyi", "tensorrt_bindings")
    for stub_path in stub_directory.rglob("*.pyi"):
        stub_path.write_text("# mypy: ignore-errors\n" + replace_invalid_signatures(stub_path.read_text()))


def replace_invalid_signatures(stub: str) -> str:
    """Rename each method in `stub` whose signature is invalid Python, so that a call to it is an error."""
    lines = stub.split("\n")
    while True:
        try:
            ast.parse("\n".join(lines))
        except SyntaxError as error:
            index = (error.lineno or 0) - 1
            repaired_line = re.sub(r"def \w+\(.*", "def _invalid_signature(self):", lines[index])
            if repaired_line == lines[index]:
                raise
            lines[index] = repaired_line
        else:
            return "\n".join(lines)


if __name__ == "__main__":
    main()
