# The oldest Python whose stable ABI nanobind can use. The wheel that it builds serves all later ones.
name: vkmlc-wheel
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip=26.2.1
  - nanobind=2.12.0
  - scikit-build-core=1.1.1
