#!/usr/bin/env bash
# Install starverify in the project's .venv. Usage: install_tool.sh v1
set -euo pipefail
source "$(dirname "$0")/interface.sh"
expect_arguments "v1" "$@"

if command -v apt-get > /dev/null; then
    as_root=()
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install --yes --no-install-recommends make gcc libc6-dev python3-venv python3-dev
fi
make -C "$project" .venv/installed
