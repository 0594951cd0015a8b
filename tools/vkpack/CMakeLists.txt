find_package(nlohmann_json CONFIG REQUIRED)

# All but the commands themselves, apart so that unit tests can link it.
add_library(vkpack-tool-support STATIC
  Library.cpp Npy.cpp OutputFiles.cpp TensorArguments.cpp Text.cpp)
target_include_directories(vkpack-tool-support PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(vkpack-tool-support PUBLIC vkpack)

add_executable(vkpack-tool Bench.cpp Devices.cpp Inspect.cpp Main.cpp Run.cpp)
target_link_libraries(vkpack-tool
  PRIVATE vkpack-tool-support CLI11::CLI11 nlohmann_json::nlohmann_json)
file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_target_properties(vkpack-tool PROPERTIES
  OUTPUT_NAME vkpack INSTALL_RPATH "${VKPACK_ORIGIN}/${bin_to_lib}")

install(TARGETS vkpack-tool)
