# Shared by .ci/run and .ci/release, which define one function `stage_NAME` for each stage.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD

# The README's commands.
first_commands=$(awk '/^```$/ { exit } is_inside; /^```sh/ { is_inside = 1 }' README.md)
demo_command=$(grep -m1 '^python3 -m venv .*ctrlopt demo$' README.md)
test_command=$(grep -m1 '^python3 -m venv .*pytest' README.md)

scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT

export MPLBACKEND=Agg PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1
# Tests and examples start many short processes, and each would compile the source again.
unset PYTHONDONTWRITEBYTECODE

# Runs both programs of the environment $1 in an empty folder, where the checkout is out of reach.
# $launcher, if set, is a command that starts them.
use_installed() (
    cd "$(mktemp -d "$scratch/use.XXXXXX")"
    ${launcher:-} "$1/bin/ctrlopt" demo
    ${launcher:-} "$1/bin/sring" tune --report policy.html
    test -s policy.html
)

# Runs the named stages, each to its first error, and fails at the end if any of them did.
run_stages() {
    local name start status failed=0 summary=()
    for name in "$@"; do
        declare -F "stage_$name" >/dev/null || {
            echo "There is no stage '$name'. Choose from:" $(compgen -A function stage_ | cut -c7-) >&2
            exit 2
        }
    done
    for name in "$@"; do
        printf '\n==== %s ====\n' "$name"
        start=$SECONDS
        # Inside `if` or before `||`, Bash would ignore errors throughout the stage.
        set +e
        (set -e; "stage_$name")
        status=$?
        set -e
        if ((status)); then status=FAILED failed=1; else status=ok; fi
        summary+=("$(printf '%-10s %-6s %4d s' "$name" "$status" $((SECONDS - start)))")
    done
    printf '%s\n' "" "${summary[@]}"
    return $failed
}
