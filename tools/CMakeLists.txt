find_package(CLI11 CONFIG REQUIRED)

file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set(tool_rpath "${VKPACK_ORIGIN}/${bin_to_lib}")

add_subdirectory(support)
add_subdirectory(vkpack)
if(VKMLC_BUILD_COMPILER)
  add_subdirectory(vkmlc)
  add_subdirectory(vkmlc-opt)
endif()
if(VKMLC_BUILD_PYTHON)
  add_subdirectory(python)
endif()
