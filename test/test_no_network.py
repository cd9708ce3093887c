"""Tests that the product opens no network connection. strace also traces native code and subprocesses."""

import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from support.detectors import make_scene

from dyolo_ros.imaging.media_files import write_image

pytestmark = pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")

DYOLO_EXECUTABLE = Path(sys.executable).with_name("dyolo")
# Any of these disables OpenVINO's telemetry event, which would hide it from the tests.
TELEMETRY_OPT_OUT_VARIABLES = ("CI", "TF_BUILD", "JENKINS_URL", "OPENVINO_TELEMETRY_OPTOUT")
FIRST_DDS_PORT = 7400


@pytest.fixture
def trace_network_calls(tmp_path, pytestconfig):
    """Return a function that runs a command and returns the (syscall, port, address) of each IP call.

    HOME is empty. strace records each `connect` and makes it fail, so that a failing test sends no request.
    """
    trace_path, home_directory = tmp_path / "trace", tmp_path / "home"
    home_directory.mkdir()
    environment = {
        name: value for name, value in os.environ.items() if name not in TELEMETRY_OPT_OUT_VARIABLES
    }
    environment |= {"HOME": str(home_directory), "XDG_CACHE_HOME": str(home_directory / ".cache")}
    strace_command = ["strace", "-f", "--seccomp-bpf", "-o", trace_path]
    strace_command += ["-e", "trace=connect,sendto,sendmsg,sendmmsg"]
    strace_command += ["-e", "inject=connect:error=ENETUNREACH"]

    def trace_command(*command):
        subprocess.run(
            [*strace_command, *command], env=environment, cwd=pytestconfig.rootpath, check=True, timeout=600
        )
        calls = re.findall(
            r'(\w+)\(\d+, .*AF_INET6?, \w+=htons\((\d+)\)[^"]*"([^"]+)"', trace_path.read_text()
        )
        return {(syscall, int(port), address) for syscall, port, address in calls}

    return trace_command


@pytest.fixture
def image_path(tmp_path):
    path = tmp_path / "images" / "street.png"
    write_image(path, make_scene())
    return path


def test_trace_records_connections_and_datagrams_of_a_child_process(trace_network_calls):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        script = f"""
import os, socket
if not os.fork():
    socket.socket().connect_ex({tcp.getsockname()})
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"hello", {udp.getsockname()})
"""
        assert trace_network_calls(sys.executable, "-c", script) == {
            ("connect", tcp.getsockname()[1], "127.0.0.1"),
            ("sendto", udp.getsockname()[1], "127.0.0.1"),
        }


@pytest.mark.parametrize("command", ["detect", "dehaze"])
def test_command_line_makes_no_network_calls(trace_network_calls, image_path, tmp_path, command):
    assert trace_network_calls(DYOLO_EXECUTABLE, command, image_path, "--save", tmp_path / "saved") == set()


def test_python_api_makes_no_network_calls(trace_network_calls, image_path):
    script = "import cv2, sys, dyolo_ros; dyolo_ros.Pipeline()(cv2.imread(sys.argv[1]))"
    assert trace_network_calls(sys.executable, "-c", script, image_path) == set()


def test_node_restricted_to_localhost_sends_only_dds_datagrams_on_loopback(
    trace_network_calls, image_path, tmp_path
):
    calls = trace_network_calls(
        sys.executable, "-m", "demo", "images", image_path, "--json", tmp_path / "boxes.json"
    )

    dds_calls = {
        (syscall, port, address)
        for syscall, port, address in calls
        if syscall != "connect" and port >= FIRST_DDS_PORT and address == "127.0.0.1"
    }
    assert dds_calls
    assert calls == dds_calls
