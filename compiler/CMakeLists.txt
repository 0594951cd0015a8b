# The kernel generator sees neither MLIR nor ONNX.
add_library(vkmlc-codegen STATIC
  Errors.cpp Target.cpp
  Codegen/CodeWriter.cpp Codegen/CpuSchedules.cpp Codegen/Elements.cpp Codegen/Formula.cpp
  Codegen/GpuSchedules.cpp Codegen/LaneMemory.cpp Codegen/Memory.cpp
  Codegen/RegisterTileSkeleton.cpp Codegen/ScalarCode.cpp Codegen/Shader.cpp
  Codegen/SharedTileSkeleton.cpp Codegen/Spirv.cpp Codegen/SpirvLimits.cpp Codegen/Strides.cpp)
target_link_libraries(vkmlc-codegen PUBLIC vkmlc-expr PRIVATE "${SHADERC_LIBRARY}" SPIRV-Tools-opt)

add_library(vkmlc-compiler STATIC
  Compile.cpp DeviceSupport.cpp Dispatches.cpp PackWriter.cpp Pipeline.cpp
  Import/Constants.cpp Import/Elementwise.cpp Import/Import.cpp Import/ModelFile.cpp
  Import/Movement.cpp Import/Node.cpp Import/Products.cpp Import/Reductions.cpp Import/Resize.cpp
  Import/Signature.cpp Import/Windows.cpp)
target_link_libraries(vkmlc-compiler
  PUBLIC vkmlc-codegen
  PRIVATE vkmlc-passes vkpack-format ONNX::onnx protobuf::libprotobuf Threads::Threads)
target_precompile_headers(vkmlc-compiler REUSE_FROM vkmlc-dialects)
