# The three sets of headers that libvkpack is built with. It links none of their libraries.
include(FetchContent)

# The generated header of the pack format accepts only the version of FlatBuffers that made it.
function(vkpack_is_our_flatbuffers result folder)
  file(STRINGS "${folder}/flatbuffers/base.h" lines REGEX "^#define FLATBUFFERS_VERSION_")
  if(NOT lines MATCHES "MAJOR 25;.*MINOR 12;.*REVISION 19")
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

function(vkpack_is_vulkan_1_4 result folder)
  file(STRINGS "${folder}/vulkan/vulkan_core.h" lines REGEX "^#define VK_VERSION_1_4 ")
  if(NOT lines)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

function(vkpack_has_xxh3 result folder)
  file(STRINGS "${folder}/xxhash.h" lines REGEX "^#define XXH_VERSION_MINOR +([89]|[1-9][0-9])")
  if(NOT lines)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# Sets `variable` to the folder that has `header`: an installed one, or else the project's own.
function(vkpack_find_headers variable header validator repository tag folder)
  find_path(${variable} "${header}" VALIDATOR ${validator})
  if(${variable})
    return()
  endif()
  string(REGEX REPLACE ".*/" "vkpack-" name "${repository}")
  # A folder with no CMakeLists.txt keeps their build out of ours.
  FetchContent_Declare(${name} GIT_REPOSITORY "https://github.com/${repository}.git"
    GIT_TAG ${tag} GIT_SHALLOW ON SOURCE_SUBDIR headers-only)
  FetchContent_MakeAvailable(${name})
  FetchContent_GetProperties(${name} SOURCE_DIR source)
  set(${variable} "${source}/${folder}" PARENT_SCOPE)
endfunction()

vkpack_find_headers(VKPACK_FLATBUFFERS_INCLUDE_DIR flatbuffers/base.h vkpack_is_our_flatbuffers
  google/flatbuffers v25.12.19 include)
vkpack_find_headers(VKPACK_XXHASH_INCLUDE_DIR xxhash.h vkpack_has_xxh3 Cyan4973/xxHash v0.8.3 .)
vkpack_find_headers(VKPACK_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h vkpack_is_vulkan_1_4
  KhronosGroup/Vulkan-Headers v1.4.341 include)
