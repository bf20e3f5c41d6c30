#!/usr/bin/env bash
# Builds repro.cpp against $ASCEND_HOME_PATH and runs it on device $REPRO_DEVICE (0).
# Usage: build_and_run_repro.sh [--vendor NAME]   NAME is a custom package that serves the operator
# Exit status: 42 reproduced, 0 not reproduced, 1 harness error.
set -u
operators=(OPERATORS)
executor_cache=EXECUTOR_CACHE
sanitizer=SANITIZER

fail() { echo "harness error: $*" >&2; exit 1; }
here=$(cd "$(dirname "$0")" && pwd) || exit 1
[ -d "${ASCEND_HOME_PATH:-}" ] || fail "set ASCEND_HOME_PATH to the CANN installation"
home=$(cd "$ASCEND_HOME_PATH" && pwd) || exit 1
export ASCEND_HOME_PATH=$home ASCEND_OPP_PATH=${ASCEND_OPP_PATH:-$home/opp}
lib=$home/lib64
[ -d "$lib" ] || lib=$home/$(uname -m)-linux/lib64
candidates=("$lib"/libopapi_*.so "$lib"/libopapi.so "$lib"/libaclnn_*.so)

vendor=
if [ $# -gt 0 ]; then
  { [ $# = 2 ] && [ "$1" = --vendor ]; } || fail "usage: $0 [--vendor NAME]"
  IFS=: read -ra roots <<<"${ASCEND_CUSTOM_OPP_PATH:-}"
  for root in "${roots[@]}" "$ASCEND_OPP_PATH/vendors/$2" "$home/opp/vendors/$2"; do
    [ "$(basename "$root")" = "$2" ] && [ -f "$root/op_api/lib/libcust_opapi.so" ] && vendor=$root && break
  done
  [ -n "$vendor" ] || fail "no package named $2 in ASCEND_CUSTOM_OPP_PATH or $ASCEND_OPP_PATH/vendors"
  export ASCEND_CUSTOM_OPP_PATH=$vendor${ASCEND_CUSTOM_OPP_PATH:+:$ASCEND_CUSTOM_OPP_PATH}
  candidates=("$vendor/op_api/lib/libcust_opapi.so" "${candidates[@]}")
fi
export LD_LIBRARY_PATH=${vendor:+$vendor/op_api/lib:}$lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

libraries=()
for operator in "${operators[@]}"; do
  found=$(grep -lsF "${operator}GetWorkspaceSize" "${candidates[@]}" | head -n 1)
  [ -n "$found" ] || fail "no library in $lib has $operator"
  libraries+=("$found")
done
runtime=$lib/libacl_rt.so
[ -f "$runtime" ] || runtime=$lib/libascendcl.so
for library in "$lib/libopapi_math.so" "$lib/libnnopbase.so" "$runtime"; do
  [ -f "$library" ] && libraries+=("$library")
done

work=$(mktemp -d) || exit 1
trap 'rm -rf "$work"' EXIT
g++ -std=c++17 -O1 -I"$home/include" -I"$home/$(uname -m)-linux/include" "$here/repro.cpp" -o "$work/repro" \
  -Wl,--no-as-needed,--allow-shlib-undefined "${libraries[@]}" -ldl || fail "repro.cpp did not compile"

if [ "$executor_cache" = on ]; then unset DISABLE_L2_CACHE; else export DISABLE_L2_CACHE=1; fi
ulimit -c 0
launch=(env)
# The package must win even if its library bears a built-in one's name.
[ -z "$vendor" ] || launch=(env "LD_PRELOAD=libcust_opapi.so${LD_PRELOAD:+:$LD_PRELOAD}")
if [ "$sanitizer" = on ]; then
  # mssanitizer exits 0 whatever it finds.
  (cd "$work" && mssanitizer -t memcheck -t racecheck -t initcheck -t synccheck -- ./repro 2>&1) | tee "$work/log"
  grep -qE '^====== (ERROR|WARNING)' "$work/log" && exit 42
  grep -q 'No error detected' "$work/log" && exit 0
  fail "mssanitizer checked no kernel"
fi
"${launch[@]}" "$work/repro"
status=$?
[ "$status" = 42 ] || [ "$status" = 0 ] || status=1
exit "$status"
