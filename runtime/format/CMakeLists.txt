# The pack format: the one part of the runtime that the compiler shares.
add_library(vkpack-format INTERFACE)
target_include_directories(vkpack-format INTERFACE "${PROJECT_SOURCE_DIR}")
target_include_directories(vkpack-format SYSTEM INTERFACE
  "${VKPACK_XXHASH_INCLUDE_DIR}" "${VKPACK_FLATBUFFERS_INCLUDE_DIR}")
target_compile_definitions(vkpack-format INTERFACE XXH_INLINE_ALL)

# pack_generated.h is checked in, so that the runtime builds without flatc. A test finds it stale.
if(VKMLC_BUILD_TESTS)
  find_program(FLATC flatc REQUIRED)
  set(fresh "${CMAKE_CURRENT_BINARY_DIR}/fresh/pack_generated.h")
  add_custom_command(OUTPUT "${fresh}" DEPENDS pack.fbs
    COMMAND "${FLATC}" --cpp --cpp-std c++17 --scoped-enums --gen-object-api
            -o fresh "${CMAKE_CURRENT_SOURCE_DIR}/pack.fbs")
  add_custom_target(vkpack-format-fresh ALL DEPENDS "${fresh}")
  add_custom_target(update-format DEPENDS vkpack-format-fresh
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${fresh}" "${CMAKE_CURRENT_SOURCE_DIR}")
endif()
