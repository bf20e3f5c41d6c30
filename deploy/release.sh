#!/usr/bin/env bash
# Builds dist/npufuzz-VERSION-TARGET.tar.gz and its checksum, and prints the archive's path.
# Usage: deploy/release.sh [TARGET]     such as aarch64-unknown-linux-gnu; the default is this host
set -euo pipefail
cd "$(dirname "$0")/.."

host=$(rustc --print host-tuple)
target=${1:-$host}
build=(cargo build --release --locked --package npufuzz)
built=${CARGO_TARGET_DIR:-target}
emulator=()
if [[ $target != "$host" ]]; then
    arch=${target%%-*}
    linker=CARGO_TARGET_$(tr a-z- A-Z_ <<<"$target")_LINKER
    export "$linker=${!linker:-$arch-linux-gnu-gcc}"
    # The binary writes its own completions, so a foreign one is run under emulation.
    emulator=("qemu-$arch" -L "${QEMU_LD_PREFIX:-/usr/$arch-linux-gnu}")
    for tool in "${!linker}" "qemu-$arch"; do
        command -v "$tool" >/dev/null || {
            echo "error: a build for $target needs $tool; see docs/deployment.md" >&2
            exit 1
        }
    done
    build+=(--target "$target")
    built+=/$target
fi
"${build[@]}"

npufuzz() { "${emulator[@]}" "$built/release/npufuzz" "$@"; }
version=$(npufuzz --version)
name=npufuzz-${version##* }-$target
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# Laid out as a prefix, so that unpacking it into /usr/local installs it.
put() { install -D -m 644 /dev/stdin "$stage/$name/share/$1"; }
install -D "$built/release/npufuzz" "$stage/$name/bin/npufuzz"
npufuzz completions bash | put bash-completion/completions/npufuzz
npufuzz completions zsh | put zsh/site-functions/_npufuzz
npufuzz completions fish | put fish/vendor_completions.d/npufuzz.fish
# Only tracked files, since a token or a key may lie in deploy/.
git ls-files README.md LICENSE docs deploy grafana ':!deploy/*.sh' | while read -r file; do
    put "npufuzz/$file" <"$file"
done

mkdir -p dist
tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mode=go=rX \
    --mtime="@$(git log -1 --format=%ct)" -czf "dist/$name.tar.gz" "$name"
(cd dist && sha256sum "$name.tar.gz" >"$name.tar.gz.sha256")
echo "dist/$name.tar.gz"
