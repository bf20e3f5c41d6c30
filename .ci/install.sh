#!/usr/bin/env bash
# Installs what the linters and the ignored tests need, unless it is there.
# Usage: .ci/install.sh DIR     the folder for the conda environments
set -euo pipefail
cache=$1

retry() {
    "$@" || { sleep 10 && "$@"; }
}

debian() {
    local package missing=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    retry apt-get update -q
    DEBIAN_FRONTEND=noninteractive retry apt-get install -qy --no-install-recommends "${missing[@]}"
}

# The stamp is written last, so that a broken or outdated environment is made again.
conda_forge() {
    local prefix=$cache/$1
    shift
    [[ $(cat "$prefix/.packages" 2>/dev/null) == "$*" ]] && return
    retry micromamba create -qy -p "$prefix" -c conda-forge "$@"
    echo "$*" >"$prefix/.packages"
}

debian chromium chromium-driver fonts-noto-cjk g++ iproute2 prometheus shellcheck systemd xz-utils
conda_forge tools docker-compose etcd kubernetes-client kubernetes-server
conda_forge python python=3.12 jsonschema mypy numpy pytorch-cpu ruff
