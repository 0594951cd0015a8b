# The pack format: the one part of the runtime that the compiler shares.
set(generated "${CMAKE_CURRENT_BINARY_DIR}/pack_generated.h")
add_custom_command(
  OUTPUT "${generated}"
  COMMAND flatbuffers::flatc --cpp --cpp-std c++17 --scoped-enums --gen-object-api
          -o "${CMAKE_CURRENT_BINARY_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}/pack.fbs"
  DEPENDS pack.fbs)
add_custom_target(vkpack-format-generated DEPENDS "${generated}")

find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

add_library(vkpack-format INTERFACE)
add_dependencies(vkpack-format vkpack-format-generated)
target_include_directories(vkpack-format INTERFACE "${PROJECT_SOURCE_DIR}")
target_include_directories(vkpack-format SYSTEM INTERFACE
  "${PROJECT_BINARY_DIR}" "${XXHASH_INCLUDE_DIR}"
  $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(vkpack-format INTERFACE XXH_INLINE_ALL)
