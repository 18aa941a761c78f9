find_package(GTest 1.14 REQUIRED)

function(trainbench_test target kind)
  add_executable(${target} ${ARGN})
  cmake_language(CALL trainbench_${kind}_target ${target})
  target_link_libraries(${target} PRIVATE GTest::gmock_main)
  add_test(NAME ${target} COMMAND ${target})
  set_tests_properties(${target} PROPERTIES ENVIRONMENT TRAINBENCH_CACHE=${PROJECT_BINARY_DIR}/cache)
endfunction()

function(trainbench_objects target)
  add_library(${target} OBJECT ${ARGN})
  trainbench_libtorch_target(${target})
  target_link_libraries(${target} PRIVATE trainbench_suite GTest::gmock)
endfunction()

trainbench_objects(planted_suites workers/planted.cpp)
trainbench_objects(accelerator_tests suite/worker/accelerator_test.cpp suite/worker/graph_test.cpp)
# The simulator needs the profiler's headers, which a CUDA LibTorch without Python does not bring.
if(NOT TARGET torch_cuda)
  add_subdirectory(suite/simulator)
endif()

trainbench_test(harness-tests harness
  analysis/diagnose/diagnose_test.cpp analysis/gate/job_test.cpp
  analysis/gate/rule_test.cpp engine/schedule/horizon_test.cpp
  analysis/history/change_points_test.cpp system/machine/host_test.cpp model/record/record_test.cpp
  engine/bisect/noisy_bisect_test.cpp analysis/traces/spans_test.cpp
  system/text/secrets_test.cpp)
target_link_libraries(harness-tests PRIVATE trainbench_engine)
target_compile_definitions(harness-tests PRIVATE TRAINBENCH_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

trainbench_test(libtorch-tests libtorch
  suite/cuda/cuda_test.cpp suite/worker/profile_test.cpp reference_models/glow_test.cpp
  reference_models/training_test.cpp suites/checks_test.cpp suites/full_scale_test.cpp)
target_link_libraries(libtorch-tests
  PRIVATE accelerator_tests trainbench_suites trainbench_suite trainbench_analysis)

# What the Python tests run.
add_executable(test-worker)
target_link_libraries(test-worker PRIVATE planted_suites trainbench_suites trainbench_worker)
add_executable(reference-dump reference_models/dump.cpp)
trainbench_libtorch_target(reference-dump)
target_link_libraries(reference-dump PRIVATE trainbench_models trainbench_suite)

add_executable(gbench-program workers/gbench_program.cpp)
target_link_libraries(gbench-program PRIVATE benchmark::benchmark)

add_library(stand-in-nvml SHARED system/machine/stand_in_nvml.cpp)
target_include_directories(stand-in-nvml PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(stand-in-nvml SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
set_target_properties(stand-in-nvml PROPERTIES
  OUTPUT_NAME nvidia-ml SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand-in)

# Built on demand, and listed here so that clang-tidy knows their commands.
add_subdirectory(fuzz EXCLUDE_FROM_ALL)
add_subdirectory(benchmarks/gate_trial EXCLUDE_FROM_ALL)
trainbench_objects(tutorial EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/docs/tutorial/suite.cpp)

add_library(conformance_suites OBJECT workers/conformance.cpp)
trainbench_libtorch_target(conformance_suites)
target_link_libraries(conformance_suites PRIVATE trainbench_worker)
add_executable(conformance-worker)
target_link_libraries(conformance-worker PRIVATE conformance_suites trainbench_worker)

# The stand-in must be loaded ahead of LibTorch, although a sound worker calls nothing in it.
add_library(broken-filesystem SHARED workers/broken_filesystem.cpp)
add_executable(shadowed-worker)
target_link_libraries(shadowed-worker PRIVATE
  -Wl,--push-state,--no-as-needed broken-filesystem -Wl,--pop-state
  conformance_suites trainbench_worker)
