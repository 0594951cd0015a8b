# The kernel generator sees neither MLIR nor ONNX.
add_library(vkmlc-codegen STATIC
  Errors.cpp NamedTargets.cpp NativeDevice.cpp Profile.cpp ProfileTargets.cpp Target.cpp
  Codegen/ArithmeticLibrary.cpp
  Codegen/AttentionNodes.cpp Codegen/AttentionSchedules.cpp Codegen/AttentionSkeleton.cpp
  Codegen/CodeWriter.cpp Codegen/ConversionCode.cpp Codegen/CpuSchedules.cpp
  Codegen/DoubleLibrary.cpp Codegen/Elements.cpp Codegen/EncodingLibrary.cpp Codegen/Formula.cpp
  Codegen/GpuProductSchedules.cpp Codegen/GpuSchedules.cpp Codegen/Int64Library.cpp
  Codegen/LaneMemory.cpp Codegen/Launches.cpp Codegen/MatrixAttentionSkeleton.cpp
  Codegen/MatrixBlocks.cpp Codegen/MatrixTileSkeleton.cpp Codegen/Memory.cpp
  Codegen/OnlineSoftmax.cpp Codegen/Piece.cpp Codegen/Pixels.cpp Codegen/RegisterTileSkeleton.cpp
  Codegen/ScalarCode.cpp Codegen/Schedule.cpp Codegen/Searches.cpp Codegen/Shader.cpp
  Codegen/SharedTileSkeleton.cpp Codegen/Spirv.cpp Codegen/SpirvLimits.cpp Codegen/Staging.cpp
  Codegen/Strides.cpp Codegen/SuppressionSkeleton.cpp Codegen/TaskWriter.cpp Codegen/Windows.cpp
  Codegen/WordLibrary.cpp Codegen/Work.cpp)
target_link_libraries(vkmlc-codegen
  PUBLIC vkmlc-expr
  PRIVATE vkpack "${SHADERC_LIBRARY}" SPIRV-Tools-opt nlohmann_json::nlohmann_json)

add_library(vkmlc-compiler STATIC
  ArenaLayout.cpp Compile.cpp DeviceSupport.cpp Dispatches.cpp ExpressionTable.cpp FormulaReader.cpp
  PackParts.cpp PackSignature.cpp PackSteps.cpp PackWriter.cpp Pipeline.cpp Report.cpp
  StoredTensors.cpp TileSearch.cpp Variant.cpp Import/Branches.cpp Import/FileKinds.cpp
  Import/ExternalData.cpp Import/Flow.cpp
  Import/GraphWalk.cpp Import/HalfFloats.cpp Import/ImageFitting.cpp Import/Images.cpp
  Import/Import.cpp Import/Items.cpp Import/Loops.cpp Import/Measures.cpp Import/ModelFile.cpp
  Import/Node.cpp Import/Ports.cpp Import/ReceptiveField.cpp Import/Schemas.cpp Import/Signature.cpp
  Import/SizeChains.cpp Import/SizeFacts.cpp Import/State.cpp Import/Tensor.cpp Import/Tiles.cpp
  Operators/Activations.cpp Operators/Attention.cpp Operators/Bits.cpp Operators/Casts.cpp
  Operators/Compactions.cpp Operators/Constants.cpp Operators/Contrib.cpp
  Operators/ContribAttention.cpp Operators/ContribLayers.cpp Operators/ContribQuantization.cpp
  Operators/ControlFlow.cpp Operators/Determinant.cpp Operators/Einsum.cpp Operators/Elementwise.cpp
  Operators/Features.cpp Operators/Forest.cpp Operators/Gathers.cpp Operators/Heads.cpp
  Operators/Layers.cpp Operators/Maths.cpp Operators/Movement.cpp Operators/Normalizations.cpp
  Operators/Positions.cpp Operators/Predictors.cpp Operators/Products.cpp Operators/Quantization.cpp
  Operators/Random.cpp Operators/Recurrent.cpp Operators/Reductions.cpp Operators/Regions.cpp
  Operators/Resize.cpp Operators/ResizeByFormulas.cpp Operators/ResizeInFloats.cpp
  Operators/Sampling.cpp Operators/Scans.cpp
  Operators/Scatters.cpp Operators/Sequences.cpp Operators/Signals.cpp Operators/Sorting.cpp
  Operators/Suppression.cpp Operators/Table.cpp Operators/Training.cpp
  Operators/TransposedWindows.cpp Operators/Trees.cpp Operators/Windows.cpp Tuning/Sample.cpp
  Tuning/Testbed.cpp Tuning/Tuner.cpp Tuning/TuningFile.cpp Verify/Differences.cpp
  Verify/KernelCheck.cpp Verify/Reference.cpp Verify/Verify.cpp)
target_link_libraries(vkmlc-compiler
  PUBLIC vkmlc-codegen
  PRIVATE vkmlc-passes vkpack vkpack-format ONNX::onnx protobuf::libprotobuf
          nlohmann_json::nlohmann_json Threads::Threads)
target_precompile_headers(vkmlc-compiler REUSE_FROM vkmlc-dialects)
