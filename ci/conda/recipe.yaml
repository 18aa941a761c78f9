# ci/conda/build makes the package from this.
package:
  name: trainbench
  version: 0.1.0

source:
  path: ../..

build:
  script:
    - cmake -S . -B build-conda -G Ninja $CMAKE_ARGS -DCMAKE_INSTALL_PREFIX=$PREFIX
    - cmake --build build-conda --parallel $CPU_COUNT
    - cmake --install build-conda

requirements:
  build: [gxx_linux-64 14.*, sysroot_linux-64 2.28.*, cmake 4.2.*, ninja 1.13.*]
  host:
    - libtorch ==2.10.0 cpu_mkl*
    - benchmark 1.9.*
    - cli11 2.6.*
    - fmt 12.*
    - libboost-headers 1.88.*
    - libjpeg-turbo 3.1.*
    - libpng 1.6.*
    - libseccomp 2.6.*
    - nlohmann_json 3.12.*
    - tomlplusplus 3.*
    - xxhash 0.8.*
    - zlib 1.3.*
  ignore_run_exports:
    from_package: [libseccomp] # Only the build runs it.
  run:
    - pytorch ==2.10.0 cpu_mkl*
    - python >=3.10
    - benchmark 1.9.*
    - git
    - jinja2 3.*
    - matplotlib-base >=3.7
    - pillow

tests:
  - script:
      - bench run --suite glow --scale smoke --out record.json
      - bench report record.json --out report.html

about:
  summary: A benchmark and regression harness for deep-learning training pipelines
  license: MIT
  license_file: LICENSE
