find_package(nlohmann_json CONFIG REQUIRED)
find_package(PNG REQUIRED)
find_package(libjpeg-turbo 3 CONFIG REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)

add_executable(vkpack-tool
  Bench.cpp Devices.cpp Files.cpp Inspect.cpp Kernels.cpp Library.cpp MadeUpInputs.cpp Main.cpp
  Pictures.cpp Run.cpp TensorArguments.cpp)
target_link_libraries(vkpack-tool
  PRIVATE vkpack-tool-support CLI11::CLI11 nlohmann_json::nlohmann_json PNG::PNG
          libjpeg-turbo::turbojpeg "${EXIF_LIBRARY}")
set_target_properties(vkpack-tool PROPERTIES OUTPUT_NAME vkpack INSTALL_RPATH "${tool_rpath}")

install(TARGETS vkpack-tool)
