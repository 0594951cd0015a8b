# Only its headers are used: those of the oldest ONNX Runtime that the provider serves.
name: vkmlc-provider
channels:
  - conda-forge
  - nodefaults
dependencies:
  - onnxruntime-cpp=1.24.2=*cpu*
