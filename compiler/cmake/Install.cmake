# Installs libvkmlc so that find_package and pkg-config find it wherever it is moved.
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/vkmlc")
write_basic_package_version_file(vkmlcConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
file(RELATIVE_PATH lib_to_include "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/vkmlc.pc.in vkmlc.pc @ONLY)

install(TARGETS vkmlc-library EXPORT vkmlcTargets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT vkmlcTargets NAMESPACE vkmlc:: DESTINATION "${package_dir}")
install(FILES include/vkmlc.h TYPE INCLUDE)
install(FILES cmake/vkmlcConfig.cmake "${CMAKE_CURRENT_BINARY_DIR}/vkmlcConfigVersion.cmake"
  DESTINATION "${package_dir}")
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/vkmlc.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
