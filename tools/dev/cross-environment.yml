# The compilers with which the tests build libvkpack for other platforms.
name: vkmlc-cross
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_impl_win-64=14
  - gxx_impl_linux-aarch64=14
