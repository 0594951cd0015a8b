# The C and C++ examples. They build on their own too, against an installed libvkpack.
cmake_minimum_required(VERSION 3.25)
project(vkpack-examples C CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(vkpack CONFIG REQUIRED)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

add_executable(read-digit digits/read.c)
target_link_libraries(read-digit PRIVATE vkpack::vkpack)
if(PROJECT_IS_TOP_LEVEL OR TARGET vkmlc)
  vkpack_add_pack(digits-pack MODEL digits/digits.onnx)
endif()

add_executable(decode decoders/decode.c)
target_link_libraries(decode PRIVATE vkpack::vkpack)

find_package(Vulkan 1.3 REQUIRED COMPONENTS glslc)
foreach(shader scene.vert scene.frag)
  set(source "${PROJECT_SOURCE_DIR}/renderer/${shader}")
  add_custom_command(OUTPUT ${shader}.inc DEPENDS "${source}"
    COMMAND Vulkan::glslc -mfmt=c "${source}" -o ${shader}.inc)
endforeach()
add_library(renderer-parts STATIC
  renderer/Gpu.cpp renderer/Renderer.cpp renderer/Scene.cpp scene.vert.inc scene.frag.inc)
target_compile_features(renderer-parts PUBLIC cxx_std_20)
target_include_directories(renderer-parts SYSTEM PRIVATE "${PROJECT_BINARY_DIR}")
target_link_libraries(renderer-parts PUBLIC vkpack::vkpack Vulkan::Vulkan)
add_executable(renderer renderer/Main.cpp)
target_link_libraries(renderer PRIVATE renderer-parts)
