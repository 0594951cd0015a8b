# Everything that builds, tests and lints vkmlc. `./dev` creates it on first use.
name: vkmlc
channels:
  - conda-forge
  - nodefaults
dependencies:
  # The compiler
  - mlir=21.1.8
  - llvmdev=21.1.8
  - libonnx=1.22
  - libprotobuf=7.35.1
  - shaderc=2026.3
  - spirv-tools=2026.4
  # The runtime and the tools
  - flatbuffers=25.12
  - xxhash
  - cli11
  - nlohmann_json
  - libvulkan-headers=1.4.341
  - libvulkan-loader=1.4.341
  # Building
  - cmake
  - ninja
  - ccache
  - clangxx=21.1.8
  - gxx_linux-64=14
  - lld=21.1.8
  # Testing
  - mesa-lavapipe=26.1.6
  - vulkan-validation-layers=1.4.341
  - vulkan-tools
  - lit
  - gtest
  - python=3.11
  - numpy
  - onnx=1.22
  - onnxruntime=1.26
  - pytest
  - pillow
  # Linting
  - clang-tools=21.1.8
  - ruff
  - mypy
