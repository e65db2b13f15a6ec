# Sourced by the checks that build for another target.

# cross_cargo TARGET COMMAND [ARG...] runs a cargo command for TARGET. It uses rustup's library for
# the target where that is installed, and otherwise builds one from $OPSCOPE_TOOLS/rust-src.
cross_cargo() {
    local target=$1 command=$2 crates=std,panic_abort
    shift 2
    if [ -d "$(rustc --print target-libdir --target "$target")" ]; then
        cargo "$command" --target "$target" "$@"
        return
    fi
    local library=${OPSCOPE_TOOLS:-}/rust-src/lib/rustlib/src/rust/library
    if [ ! -d "$library" ]; then
        echo "cannot build for $target: run 'rustup target add $target'" >&2
        return 1
    fi
    case $target in *-none*) crates=core ;; esac
    RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$library \
        cargo "$command" -Zbuild-std="$crates" --target "$target" "$@"
}
