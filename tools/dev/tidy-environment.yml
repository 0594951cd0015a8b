# From version 22 clang-tidy skips the system's headers, which makes it three times as fast on
# MLIR's. It cannot share an environment with LLVM 21.
name: vkmlc-tidy
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools=22.1.0
  - clang-22=22.1.5 # for its built-in headers
