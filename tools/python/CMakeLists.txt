find_package(Python 3.11 COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT} REQUIRED)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# The stable ABI is used only where the wheel asks for it, from Python 3.12 on.
nanobind_add_module(_runtime STABLE_ABI NB_SUPPRESS_WARNINGS
  Binding.cpp Forks.cpp "${PROJECT_SOURCE_DIR}/runtime/support/OlderLibstdcxx.cpp")
target_include_directories(_runtime PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(_runtime PRIVATE vkpack)
add_dependencies(_runtime vkmlc-library) # The package loads it with ctypes.

# The build's python/ folder holds the package as a wheel lays it out.
set(package "${PROJECT_BINARY_DIR}/python/vkmlc")
set_target_properties(_runtime PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}"
  INSTALL_RPATH "${VKPACK_ORIGIN}/${CMAKE_INSTALL_LIBDIR}")

if(NOT SKBUILD)
  file(MAKE_DIRECTORY "${package}")
  file(GLOB sources CONFIGURE_DEPENDS vkmlc/*.py vkmlc/*.pyi vkmlc/py.typed)
  foreach(source IN LISTS sources ITEMS "${PROJECT_BINARY_DIR}/bin" "${PROJECT_BINARY_DIR}/lib")
    cmake_path(GET source FILENAME name)
    file(CREATE_LINK "${source}" "${package}/${name}" SYMBOLIC)
  endforeach()
  return()
endif()

install(TARGETS _runtime LIBRARY DESTINATION .)
# A wheel must outlive the conda environment that it was built in.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND EXISTS "${LLVM_INSTALL_PREFIX}/conda-meta")
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND [[${Python_EXECUTABLE}]]
    [[${PROJECT_SOURCE_DIR}/tools/dev/bundle.py]] [[${LLVM_INSTALL_PREFIX}]]
    \"\${CMAKE_INSTALL_PREFIX}\")")
endif()
