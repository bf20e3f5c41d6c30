#!/usr/bin/env bash
# Installs an archive from release.sh far from the checkout, and fuzzes the simulator with it.
# A foreign architecture runs under qemu-user. With --cargo it tries `cargo install` of HEAD instead.
# Usage: deploy/check-release.sh ARCHIVE | --cargo
set -euo pipefail

source=${1:?give an archive, or --cargo}
prefix=$(mktemp -d)
trap 'rm -rf "$prefix"' EXIT

emulator=()
if [[ $source == --cargo ]]; then
    checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
    cargo install --locked --root "$prefix" --git "file://$checkout" npufuzz
else
    (cd "$(dirname "$source")" && sha256sum --check "$(basename "$source").sha256")
    tar -xzf "$source" -C "$prefix" --strip-components=1
    grep -q campaign "$prefix/share/bash-completion/completions/npufuzz"
    arch=$(basename "$source" | sed -E 's/.*-([^-]+)-unknown-.*/\1/')
    if [[ $arch != "$(uname -m)" ]]; then
        emulator=("qemu-$arch" -L "${QEMU_LD_PREFIX:-/usr/$arch-linux-gnu}")
    fi
fi

cd "$prefix"
# The sandbox is this binary started again, so it needs the emulator too.
npufuzz() {
    env -i HOME="$prefix" PATH="$PATH" NPUFUZZ_SIM_BUGS="$bugs" \
        NPUFUZZ_SANDBOX_WRAPPER="${emulator[*]}" "${emulator[@]}" bin/npufuzz "$@"
}
campaign=(run --sim --devices 0 --seed 1 --memory-limit 1MiB --timeout 30s --triage-time 5m --json)

bugs=all
npufuzz doctor --sim
npufuzz "${campaign[@]}" --operators aclnnRepeat,aclnnAscendQuant --cases 2000 >summary.json
for operator in aclnnRepeat aclnnAscendQuant; do
    grep -o "\"operator\":\"$operator\",\"kind\":\"[a-z-]*\",\"status\":\"confirmed\"" summary.json
done

# An argument that is passed wrongly shows here, as a bug or a refused example in a correct library.
bugs=none
npufuzz "${campaign[@]}" --cases 3000 >summary.json
if grep -qE '"status":"confirmed"|"kind":"valid-rejected"' summary.json; then
    cat summary.json
    exit 1
fi
echo "$source works"
