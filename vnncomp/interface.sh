# What the three scripts of VNN-COMP share. They source this file.

project=$(CDPATH='' cd -- "$(dirname "$0")/.." && pwd)
PATH="$project/.venv/bin:$PATH"

# Takes the names of the script's arguments, as one string, and then the arguments themselves.
expect_arguments() {
    local names
    read -ra names <<< "$1"
    if (($# - 1 != ${#names[@]})) || [[ $2 != v1 ]]; then
        echo "usage: $(basename "$0") $1" >&2
        exit 2
    fi
}
