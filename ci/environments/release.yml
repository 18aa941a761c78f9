# For ci/conda/build and tests/fuzz/run.
channels: [conda-forge, nodefaults]
dependencies:
  - rattler-build
  - clangxx=22
  - compiler-rt=22
