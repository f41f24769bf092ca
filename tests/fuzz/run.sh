#!/bin/sh
# run.sh BUILD SECONDS [TARGET...]: replays the corpus, then fuzzes each target for that long.
# What it finds stays in BUILD/work/TARGET.
set -eu
source=$(cd "$(dirname "$0")/../.." && pwd)
build=$(cd "$1" && pwd)
seconds=$2
shift 2
[ $# -gt 0 ] || set -- config trace events sysfs table expression request gpu_metrics elf arguments symbols channel

for target; do
    mkdir -p "$build/work/$target/found"
    cd "$build/work/$target"
    case $target in
    config) cp "$source"/conf/examples/*.conf found ;;
    elf) cc -Os -fPIC -shared -nostdlib -Wl,-z,noseparate-code -o found/probed "$source/tests/programs/probed.c" ;;
    esac
    limit=-max_total_time=$seconds
    [ "$seconds" != 0 ] || limit=-runs=0
    "$build/tests/fuzz/$target" "$limit" -timeout=20 found "$source/tests/fuzz/corpus/$target" >log 2>&1 ||
        { tail -n 60 log; exit 1; }
    echo "$target: $(tail -n 1 log)"
done
