#!/usr/bin/env bash
# starverify reads the files as they are, so this only checks that it is installed.
set -euo pipefail
source "$(dirname "$0")/interface.sh"
expect_arguments "v1 CATEGORY ONNX VNNLIB" "$@"

starverify --name
