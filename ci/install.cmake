# What `cmake --install` gives: the programs, their Python parts, and a CMake package for suites.

set(libraries options system model suite worker models)
foreach(name IN LISTS libraries)
  set_target_properties(trainbench_${name} PROPERTIES EXPORT_NAME ${name})
endforeach()
list(TRANSFORM libraries PREPEND trainbench_)
set_target_properties(bench bench-worker PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS bench bench-worker DESTINATION bin)
install(TARGETS bench-preload DESTINATION lib/trainbench)
install(TARGETS ${libraries} EXPORT trainbench DESTINATION lib)
install(EXPORT trainbench NAMESPACE trainbench:: FILE targets.cmake DESTINATION lib/cmake/trainbench)
foreach(folder system/text system/files model/protocol suite)
  install(DIRECTORY runners/${folder}/ DESTINATION include/trainbench/runners/${folder}
    FILES_MATCHING PATTERN *.hpp PATTERN cuda EXCLUDE PATTERN worker EXCLUDE)
endforeach()
install(DIRECTORY reference_models DESTINATION include/trainbench FILES_MATCHING PATTERN *.hpp)
install(DIRECTORY runners/python DESTINATION share/trainbench/runners PATTERN __pycache__ EXCLUDE)
trainbench_install_origin(share/trainbench)
install(DIRECTORY report DESTINATION share/trainbench PATTERN __pycache__ EXCLUDE)

file(CONFIGURE OUTPUT trainbench-config.cmake @ONLY CONTENT [[
include(CMakeFindDependencyMacro)
foreach(package benchmark fmt PNG Threads Torch ZLIB)
  find_dependency(${package})
endforeach()
if(TARGET torch_cuda)
  find_dependency(CUDAToolkit)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/targets.cmake)
]])
include(CMakePackageConfigHelpers)
write_basic_package_version_file(trainbench-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/trainbench-config.cmake
  ${PROJECT_BINARY_DIR}/trainbench-config-version.cmake DESTINATION lib/cmake/trainbench)
