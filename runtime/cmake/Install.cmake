# Installs libvkpack so that find_package and pkg-config find it wherever it is moved.
include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/vkpack")
configure_package_config_file(cmake/vkpackConfig.cmake.in vkpackConfig.cmake
  INSTALL_DESTINATION "${package_dir}" PATH_VARS CMAKE_INSTALL_BINDIR)
write_basic_package_version_file(vkpackConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

file(RELATIVE_PATH lib_to_include "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
set(private_libraries ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER private_libraries INCLUDE REGEX "^(stdc..|c..|m)$")
list(APPEND private_libraries ${CMAKE_DL_LIBS})
list(TRANSFORM private_libraries PREPEND -l)
list(JOIN private_libraries " " private_libraries)
string(APPEND private_libraries " ${CMAKE_THREAD_LIBS_INIT}")
configure_file(cmake/vkpack.pc.in vkpack.pc @ONLY)

install(TARGETS vkpack vkpack-static EXPORT vkpackTargets
  INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT vkpackTargets NAMESPACE vkpack:: DESTINATION "${package_dir}")
install(FILES include/vkpack.h include/vkpack.hpp include/vkpack_vulkan.h TYPE INCLUDE)
install(FILES cmake/vkpackAddPack.cmake "${CMAKE_CURRENT_BINARY_DIR}/vkpackConfig.cmake"
  "${CMAKE_CURRENT_BINARY_DIR}/vkpackConfigVersion.cmake" DESTINATION "${package_dir}")
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/vkpack.pc"
  DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
