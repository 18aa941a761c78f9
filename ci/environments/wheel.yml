# For ci/wheel/build. The compiler comes from toolchain.yml.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pip
  - auditwheel
  - patchelf
