# The compiler, and every library except LibTorch. A wheel is built with this alone, and a copy that
# pip installed builds the suites with it. The sysroot is that of manylinux_2_28.
channels: [conda-forge, nodefaults]
dependencies:
  - gxx=14
  - sysroot_linux-64=2.28
  - cmake=4.2
  - ninja=1.13
  - benchmark=1.9
  - cli11=2.6
  - fmt=12
  - libboost-headers=1.88
  - libjpeg-turbo=3.1
  - libpng=1.6
  - libseccomp=2.6
  - nlohmann_json=3.12
  - tomlplusplus=3
  - xxhash=0.8
  - zlib=1.3
