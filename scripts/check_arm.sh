#!/usr/bin/env bash
# Run the built wheel with aarch64 libraries under qemu, as a Pi 4's and a Pi 5's core, and compare
# its verdicts with this machine's. It shows correctness, not speed.
#
#   scripts/check_arm.sh DATA [WORK]
#
# Needs Debian 12 on x86-64 with qemu-user-static, and leafcheck installed for $PYTHON.
set -euo pipefail
here=$(cd "$(dirname "$0")/.." && pwd)
data=$(realpath "$1")
work=$(realpath -m "${2:-$here/runs/arm}")
python=${PYTHON:-python}
root=$work/root

if [ ! -x "$root/usr/bin/python3.11" ]; then
    # apt with a state of its own, so that the machine's packages stay as they are.
    mkdir -p "$work/apt/lists/partial" "$work/apt/archives/partial" "$root/proc"
    touch "$work/apt/status"
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
        -o Dir::State::Lists="$work/apt/lists" -o Dir::State::status="$work/apt/status" -o Dir::Cache="$work/apt")
    "${apt[@]}" update
    "${apt[@]}" install -y --download-only --no-install-recommends python3.11 libstdc++6
    for package in "$work"/apt/archives/*.deb; do dpkg -x "$package" "$root"; done
fi

rm -rf "$work/wheel" "$work/site"
"$python" -m pip wheel -q --no-deps -w "$work/wheel" "$here"
"$python" -m pip install -q --target "$work/site" --python-version 3.11 --only-binary=:all: \
    --platform manylinux_2_28_aarch64 --platform manylinux_2_27_aarch64 --platform manylinux2014_aarch64 \
    "$work"/wheel/*.whl
du -sm "$work/site" | awk '{print "aarch64 install: " $1 " MB"}'
"$python" "$here/scripts/compare_arm.py" "$data" "$work"
