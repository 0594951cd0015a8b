#!/usr/bin/env bash
# CMake's compiler launcher under ./dev: ccache, set up so that all clones share their results.
set -euo pipefail

# A precompiled header holds its clone's absolute paths, so another clone's copy is of no use, and
# its bytes differ from clone to clone. It is never cached, and ccache knows it by its source text.
if [[ " $* " == *" -emit-pch "* ]]; then
  "$@"
  preprocess=()
  while (($#)); do
    case $1 in
      -o) header=$2 && shift ;;
      -MT | -MF) shift ;;
      -MD) ;;
      -emit-pch) preprocess+=(-E) ;;
      *) preprocess+=("$1") ;;
    esac
    shift
  done
  "${preprocess[@]}" -E -P -dD -w | sha256sum >"$header.sum"
  exit
fi

# ccache makes paths relative, so clang reads precompiled headers again: they need include guards.
CCACHE_BASEDIR=$(realpath -s "${BASH_SOURCE[0]%/tools/dev/*}")
export CCACHE_BASEDIR CCACHE_PCH_EXTSUM=1
export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
exec "${1%/*}/ccache" "$@"
