#!/bin/sh
# Generate message packages into a virtual environment that has requirements/ros.txt installed.
# Usage: build.sh VENV PACKAGE...   A package must come after the packages that it depends on.
set -eu

venv=$(cd "$1" && pwd)
shift
template_directory=$(dirname "$0")
build_directory=$(mktemp -d)
trap 'rm -rf "$build_directory"' EXIT
export PATH="$venv/bin:$PATH" AMENT_PREFIX_PATH="$venv"

for package; do
    echo "Generating $package"
    source_directory=$build_directory/$package
    cp -R "$template_directory" "$source_directory"
    cp -R "$template_directory/../../dyolo_ros/messages/definitions/$package" "$source_directory/msg"
    if ! {
        cmake -S "$source_directory" -B "$source_directory/build" -G Ninja -DPACKAGE="$package" -DBUILD_TESTING=OFF \
            -DCMAKE_PREFIX_PATH="$venv" -DCMAKE_INSTALL_PREFIX="$venv" -DPython3_EXECUTABLE="$venv/bin/python" &&
            cmake --build "$source_directory/build" --target install
    } >"$build_directory/log" 2>&1; then
        tail -n 40 "$build_directory/log" >&2
        echo "Cannot generate $package. It needs g++ and Python's headers: apt install g++ python3-dev" >&2
        exit 1
    fi
done
