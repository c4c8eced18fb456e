# shellcheck shell=bash
# How the scripts of this folder install programs.

# apt_install PACKAGE...: those of Debian's packages that are missing.
apt_install() {
    local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    for package; do
        [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    [[ $(id -u) == 0 ]] || apt=(sudo "${apt[@]}")
    "${apt[@]}" update
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
}

# conda_install FOLDER PROGRAM PACKAGE...: conda-forge's packages, unless FOLDER/bin/PROGRAM is there.
conda_install() {
    [[ ! -x $1/bin/$2 ]] || return 0
    if ! command -v micromamba >/dev/null; then
        echo "$2 comes from conda-forge: install micromamba, and put it on the PATH" >&2
        return 2
    fi
    micromamba create --quiet --yes --prefix "$1" --channel conda-forge "${@:3}"
}

# Puts Node on the PATH. Debian 12's is too old for Azurite and Playwright.
use_node() {
    local folder=$HOME/.cache/tablecast/node
    conda_install "$folder" node nodejs=22
    PATH=$folder/bin:$PATH
}
