#!/usr/bin/env bash
# Verify one instance, and write the answer to RESULT.
set -euo pipefail
source "$(dirname "$0")/interface.sh"
expect_arguments "v1 CATEGORY ONNX VNNLIB RESULT TIMEOUT" "$@"

status=0
# The judge expects `unsat` for a vacuous property.
starverify run --arithmetic real --allow-vacuous --result-file "$5" --timeout "$6" -- "$3" "$4" || status=$?
# 1 is UNSAFE and 3 is UNKNOWN, but the harness takes any status but 0 for an error.
case $status in
    1 | 3) exit 0 ;;
    *) exit "$status" ;;
esac
