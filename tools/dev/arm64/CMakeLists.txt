# `vkpack kernels` for arm64. The rest of that command needs a newer libjpeg-turbo than Debian's.
cmake_minimum_required(VERSION 3.25)
project(vkpack-kernels LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
cmake_path(SET root NORMALIZE "${PROJECT_SOURCE_DIR}/../../..")
add_subdirectory("${root}" vkmlc EXCLUDE_FROM_ALL)
find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

add_executable(vkpack-kernels Main.cpp
  "${root}/tools/support/Text.cpp" "${root}/tools/vkpack/Kernels.cpp" "${root}/tools/vkpack/Library.cpp")
target_include_directories(vkpack-kernels PRIVATE "${root}")
target_link_libraries(vkpack-kernels PRIVATE vkpack::static CLI11::CLI11 nlohmann_json::nlohmann_json)
