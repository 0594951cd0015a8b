# The kernel generator sees neither MLIR nor ONNX.
add_library(vkmlc-codegen STATIC
  Errors.cpp Target.cpp Codegen/AttentionSchedules.cpp Codegen/AttentionSkeleton.cpp
  Codegen/CodeWriter.cpp Codegen/ConversionCode.cpp Codegen/CpuSchedules.cpp
  Codegen/DoubleLibrary.cpp Codegen/Elements.cpp Codegen/EncodingLibrary.cpp Codegen/Formula.cpp
  Codegen/GpuSchedules.cpp Codegen/Int64Library.cpp Codegen/LaneMemory.cpp Codegen/Launches.cpp
  Codegen/Memory.cpp Codegen/Piece.cpp Codegen/RegisterTileSkeleton.cpp Codegen/ScalarCode.cpp
  Codegen/Searches.cpp Codegen/Shader.cpp Codegen/SharedTileSkeleton.cpp Codegen/Spirv.cpp
  Codegen/SpirvLimits.cpp Codegen/Strides.cpp Codegen/TaskWriter.cpp Codegen/Windows.cpp
  Codegen/WordLibrary.cpp)
target_link_libraries(vkmlc-codegen PUBLIC vkmlc-expr PRIVATE "${SHADERC_LIBRARY}" SPIRV-Tools-opt)

add_library(vkmlc-compiler STATIC
  ArenaLayout.cpp Compile.cpp DeviceSupport.cpp Dispatches.cpp ExpressionTable.cpp
  FormulaReader.cpp PackSignature.cpp PackWriter.cpp Pipeline.cpp Import/Activations.cpp
  Import/Attention.cpp Import/Bits.cpp Import/Branches.cpp Import/Casts.cpp Import/Constants.cpp
  Import/Contrib.cpp Import/ContribAttention.cpp Import/ContribLayers.cpp
  Import/ContribQuantization.cpp Import/ControlFlow.cpp Import/Determinant.cpp Import/Einsum.cpp
  Import/Elementwise.cpp Import/Features.cpp Import/Forest.cpp Import/Gathers.cpp
  Import/GraphWalk.cpp Import/HalfFloats.cpp Import/Heads.cpp Import/Import.cpp Import/Items.cpp
  Import/Layers.cpp Import/Maths.cpp Import/ModelFile.cpp Import/Movement.cpp Import/Node.cpp
  Import/Normalizations.cpp Import/Positions.cpp Import/Predictors.cpp Import/Products.cpp
  Import/Quantization.cpp Import/Recurrent.cpp Import/Reductions.cpp Import/Regions.cpp
  Import/Resize.cpp Import/ResizeByFormulas.cpp Import/Sampling.cpp Import/Scans.cpp
  Import/Scatters.cpp Import/Schemas.cpp Import/Sequences.cpp Import/Signals.cpp
  Import/Signature.cpp Import/SizeChains.cpp Import/SizeFacts.cpp Import/Sorting.cpp
  Import/State.cpp Import/Tensor.cpp Import/Training.cpp Import/TransposedWindows.cpp
  Import/Trees.cpp Import/Windows.cpp)
target_link_libraries(vkmlc-compiler
  PUBLIC vkmlc-codegen
  PRIVATE vkmlc-passes vkpack-format ONNX::onnx protobuf::libprotobuf Threads::Threads)
target_precompile_headers(vkmlc-compiler REUSE_FROM vkmlc-dialects)
