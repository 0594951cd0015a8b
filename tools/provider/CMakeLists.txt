# The execution provider for ONNX Runtime, which links nothing of it. Each build has its own libvkpack.
find_path(VKMLC_ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h
  PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(NOT VKMLC_ONNXRUNTIME_INCLUDE_DIR)
  message(WARNING "The provider is left out: set VKMLC_ONNXRUNTIME_INCLUDE_DIR to the headers of ONNX Runtime 1.24")
  return()
endif()

add_library(provider-objects OBJECT
  Cache.cpp Context.cpp Device.cpp Factory.cpp Kernel.cpp Options.cpp Provider.cpp)
target_include_directories(provider-objects SYSTEM PUBLIC "${VKMLC_ONNXRUNTIME_INCLUDE_DIR}")
target_link_libraries(provider-objects PUBLIC vkpack-static vkpack-format)
set_target_properties(provider-objects PROPERTIES POSITION_INDEPENDENT_CODE ON)

function(add_provider name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE provider-objects)
  set_target_properties(${name} PROPERTIES
    BUILD_RPATH "${VKPACK_LOADER_DIR}" INSTALL_RPATH "${VKPACK_ORIGIN}")
  if(UNIX AND NOT APPLE)
    # Unused symbols go too, among them one by which <iostream> asks for GCC 13's C++ library.
    target_link_options(${name} PRIVATE LINKER:--gc-sections
      "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
  endif()
  if(WIN32)
    set_target_properties(${name} PROPERTIES PREFIX "")
    install(TARGETS ${name} LIBRARY DESTINATION "${CMAKE_INSTALL_BINDIR}")
  else()
    install(TARGETS ${name} LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
  endif()
endfunction()

add_provider(vkpack-provider NoCompiler.cpp)
if(VKMLC_BUILD_COMPILER)
  find_package(nlohmann_json CONFIG REQUIRED)
  add_provider(vkmlc-provider SubgraphModel.cpp Subgraphs.cpp)
  target_link_libraries(vkmlc-provider
    PRIVATE vkmlc-library ONNX::onnx protobuf::libprotobuf nlohmann_json::nlohmann_json)
endif()
