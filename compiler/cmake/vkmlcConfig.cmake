include(CMakeFindDependencyMacro)
find_dependency(vkpack HINTS "${CMAKE_CURRENT_LIST_DIR}/../vkpack")
include("${CMAKE_CURRENT_LIST_DIR}/vkmlcTargets.cmake")
