find_package(CLI11 CONFIG REQUIRED)

add_subdirectory(vkpack)
if(VKMLC_BUILD_COMPILER)
  add_subdirectory(vkmlc)
  add_subdirectory(vkmlc-opt)
endif()
