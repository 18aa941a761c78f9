# Without the suites: `bench`, its Python parts, and the sources from which ci/wheel/suites builds
# the worker on first use. In a wheel these land where `cmake --install` would put them.
set(programs bin)
set(data .)
if(SKBUILD)
  set(programs ${SKBUILD_SCRIPTS_DIR})
  set(data ${SKBUILD_DATA_DIR})
endif()
cmake_path(SET libraries NORMALIZE ${data}/lib/trainbench)
cmake_path(SET share NORMALIZE ${data}/share/trainbench)

install(TARGETS bench DESTINATION ${programs})
install(TARGETS bench-preload DESTINATION ${libraries})
install(FILES CMakeLists.txt DESTINATION ${share})
install(DIRECTORY runners report reference_models suites DESTINATION ${share} PATTERN __pycache__ EXCLUDE)
install(FILES ci/environment ci/install.cmake ci/targets.cmake DESTINATION ${share}/ci)
install(DIRECTORY ci/environments ci/wheel DESTINATION ${share}/ci)
trainbench_install_origin(${share})

if(SKBUILD)
  # conda-forge's compiler points every program at its own folder of libraries.
  install(CODE "file(RPATH_REMOVE FILE \"${programs}/bench\")
    file(RPATH_REMOVE FILE \"${data}/lib/trainbench/bench-preload.so\")")
  install(FILES ci/wheel/NOTICE DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
  # conda keeps a package's licence in its download cache, and not in the environment.
  foreach(library cli11 fmt libboost-headers nlohmann_json tomlplusplus xxhash zlib)
    file(GLOB account ${TRAINBENCH_TOOLCHAIN}/conda-meta/${library}-[0-9]*.json)
    if(NOT account) # A wheel from the system's libraries is for this machine alone.
      continue()
    endif()
    file(READ ${account} account)
    string(JSON unpacked GET "${account}" link source)
    install(DIRECTORY ${unpacked}/info/licenses/
      DESTINATION ${SKBUILD_METADATA_DIR}/licenses/${library} OPTIONAL)
  endforeach()
endif()
