# shellcheck shell=sh disable=SC2154,SC2317,SC3067
# Finds or receives the helper inside a sandbox, and becomes it. start.rs sets mark, root and
# installed, and reads the lines that begin with the mark. It sends this in braces, so that the
# shell has read all of it before anything else arrives on standard input.

say() { printf '\n%s %s\n' "$mark" "$*"; }

real() { (cd -P -- "$1" 2>/dev/null && pwd -P); }

outside_root() {
    case $1/ in "${root%/}"/* | "${real_root%/}"/*) return 1 ;; esac
}

# Makes the directory $2 in $1, unless it would lie in the root or someone else could write to it.
claim() {
    case $1 in /?*) ;; *) return 1 ;; esac
    [ -d "$1" ] || { outside_root "$(real "${1%/*}/")/${1##*/}" && mkdir -m 700 "$1"; } || return
    place=$(real "$1")/$2
    outside_root "$place" || return
    [ -d "$place" ] || mkdir -m 700 "$place" || [ -d "$place" ] || return
    [ ! -L "$place" ] && [ -O "$place" ] && [ -w "$place" ] && chmod 700 "$place"
}

# Runs $1 in each place that can be had, until it succeeds.
in_some_place() {
    for parent in "${XDG_CACHE_HOME:-${HOME:+$HOME/.cache}}" "${TMPDIR:-/tmp}" /var/tmp /dev/shm; do
        claim "$parent" "snapkeep-helper-$user" 2>/dev/null && "$1" && return
    done
    place=
    return 1
}

is_right() { [ "$("$1" helper --hash </dev/null)" = "$hash" ]; }

can_execute() {
    new=$place/$hash.$mark
    { echo : >"$new" && chmod 700 "$new" && "$new"; } 2>/dev/null </dev/null
    set -- $?
    rm -f "$new"
    return "$1"
}

will_do() {
    is_right "$place/$hash" 2>/dev/null && exec "$place/$hash" helper "$mark" "$place"
    can_execute
}

say started
real_root=$(real "$root") || real_root=$root
user=$(id -u 2>/dev/null)

if [ -n "$installed" ]; then
    in_some_place true
    "$installed" --version </dev/null >/dev/null && exec "$installed" helper "$mark" "$place"
    say not-installed
    exit 1
fi

say system "$(uname -sm 2>/dev/null)"
read -r hash size || exit 1
if in_some_place will_do; then
    for old in "$place"/*; do
        case ${old##*/} in "$hash"* | scratch) ;; *) rm -f "$old" ;; esac
    done
    say send
    if head -c "$size" >"$new" && chmod 700 "$new"; then
        is_right "$new" && mv -f "$new" "$place/$hash" && exec "$place/$hash" helper "$mark" "$place"
        rm -f "$new"
        say will-not-run
    else
        rm -f "$new"
        say not-written
    fi
else
    say nowhere
fi
exit 1
