# The kernel generator sees neither MLIR nor ONNX.
file(GLOB_RECURSE codegen CONFIGURE_DEPENDS
  Support/*.cpp Target/*.cpp Lower/Formula.cpp Codegen/*.cpp)
add_library(vkmlc-codegen STATIC ${codegen})
target_link_libraries(vkmlc-codegen
  PUBLIC vkmlc-expr
  PRIVATE vkpack "${SHADERC_LIBRARY}" SPIRV-Tools-opt nlohmann_json::nlohmann_json)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${codegen})
add_library(vkmlc-compiler STATIC ${sources})
target_link_libraries(vkmlc-compiler
  PUBLIC vkmlc-codegen
  PRIVATE vkmlc-passes vkpack vkpack-format ONNX::onnx protobuf::libprotobuf
          nlohmann_json::nlohmann_json Threads::Threads)
target_precompile_headers(vkmlc-compiler REUSE_FROM vkmlc-dialects)
