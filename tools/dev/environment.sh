# shellcheck shell=bash
# Sourced by ./dev, which sets root, build and caches: creates conda environments and enters ours.

digest() { sha256sum <"$1" | cut -c1-12; }

# create_environment FILE PREFIX makes PREFIX hold what FILE lists, unless it does already.
create_environment() {
  local file=$1 prefix=$2 stamp tool
  # Written last, so an interrupted creation starts again.
  stamp=$prefix/.complete-$(digest "$file")
  [[ -e $stamp ]] && return
  tool=$(type -P micromamba || type -P mamba || type -P conda || echo "${MAMBA_EXE:-${CONDA_EXE:-}}")
  if [[ -z $tool ]]; then
    echo "dev: error: micromamba, mamba or conda is needed to create the environment" >&2
    echo "dev: note: micromamba is a single file; see" \
      "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
    exit 1
  fi
  mkdir -p "$(dirname "$prefix")"
  (
    flock 9
    [[ -e $stamp ]] && exit
    echo "dev: creating $prefix; this happens once" >&2
    rm -rf "$prefix"
    "$tool" env create --yes --quiet --prefix "$prefix" --file "$file" >&2
    touch "$stamp"
  ) 9>"$prefix.lock"
}

# Adds the environment's lavapipe to the machine's drivers, unless the user has chosen drivers.
offer_lavapipe() {
  [[ -n ${VK_DRIVER_FILES:-}${VK_ICD_FILENAMES:-} ]] && return
  # The machine's lavapipe may be old enough to give wrong answers. The loader filters drivers by
  # their manifests' names, so ours goes by another.
  local manifest=$env/share/vulkan/vkmlc-lavapipe.json
  [[ -e $manifest ]] || ln -sf "$env"/share/vulkan/icd.d/lvp_icd.*.json "$manifest"
  export VK_ADD_DRIVER_FILES=$manifest${VK_ADD_DRIVER_FILES:+:$VK_ADD_DRIVER_FILES}
  export VK_LOADER_DRIVERS_DISABLE="lvp_icd*${VK_LOADER_DRIVERS_DISABLE:+,$VK_LOADER_DRIVERS_DISABLE}"
}

# Makes SwiftShader the only driver. Debian ships it inside Chromium, and conda-forge not at all.
use_swiftshader() {
  local folder=$VKMLC_CACHE_DIR/swiftshader work
  if [[ ! -e $folder/vk_swiftshader_icd.json ]]; then
    if ! type -P apt-get dpkg-deb >/dev/null; then
      echo "dev: error: SwiftShader is taken from Debian's chromium-common, which needs apt-get" >&2
      echo "dev: note: or copy libvk_swiftshader.so and vk_swiftshader_icd.json to $folder" >&2
      exit 1
    fi
    mkdir -p "$folder"
    work=$(mktemp -d)
    (
      # Lists of its own need no root, and leave the machine's as they are.
      trap 'rm -rf "$work"' EXIT
      cd "$work" && mkdir partial
      apt=(apt-get -qq -o Dir::State::Lists="$work" -o Dir::Cache="$work" -o APT::Sandbox::User="$(id -un)")
      "${apt[@]}" update
      "${apt[@]}" download chromium-common
      dpkg-deb --extract chromium-common_*.deb .
      cp usr/lib/chromium/{libvk_swiftshader.so,vk_swiftshader_icd.json} "$folder"
    ) >&2
  fi
  export VK_DRIVER_FILES=$folder/vk_swiftshader_icd.json
}

# Conda's activation is slow, and would set compiler flags that are meant for building packages.
enter_environment() {
  export VKMLC_CACHE_DIR=$caches/vkmlc VKMLC_BUILD_DIR=$build
  env=$VKMLC_CACHE_DIR/env-$(digest "$root/environment.yml")
  create_environment "$root/environment.yml" "$env"
  export PATH=$build/bin:$env/bin:$env/libexec/llvm:$PATH PYTHONNOUSERSITE=1
  export VK_ADD_LAYER_PATH=$env/share/vulkan/explicit_layer.d${VK_ADD_LAYER_PATH:+:$VK_ADD_LAYER_PATH}
  case ${VKMLC_DRIVER:-} in
    "") offer_lavapipe ;;
    swiftshader) use_swiftshader ;;
    *) echo "dev: error: the only driver that can be named is swiftshader" >&2 && exit 2 ;;
  esac
}
