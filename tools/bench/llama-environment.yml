# llama.cpp, whose build for CPUs has the Vulkan back end.
name: vkmlc-llama
channels:
  - conda-forge
dependencies:
  - llama.cpp=9222=cpu*
