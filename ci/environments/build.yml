# What a build in the checkout needs beside toolchain.yml. The launcher adds one of cpu.yml,
# cuda12.yml and cuda13.yml.
channels: [conda-forge, nodefaults]
dependencies:
  - ccache=4.12
  - mold=2.40
  - gtest=1.17
  # For `bench report` and the frameworks suite.
  - python=3.12
  - jinja2=3.1
  - matplotlib-base=3.10
  - pillow=12
