# Only ever linked into tests. It takes the place of any real accelerator in its process.
add_library(simulator SHARED extension.cpp graphs.cpp kernels.cpp memory.cpp profiler.cpp streams.cpp)
# Python loads it too, so it cannot share the precompiled headers, which are not for a library.
set_target_properties(simulator PROPERTIES UNITY_BUILD ON LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_options(simulator PRIVATE -Wall -Wextra -Wno-missing-field-initializers -O1)
target_link_libraries(simulator PUBLIC trainbench_options torch)
target_link_options(simulator INTERFACE LINKER:--no-as-needed) # a worker calls nothing in it
file(GLOB in_python ${TORCH_INSTALL_PREFIX}/lib/python3*/site-packages/torch/include)
find_path(KINETO_INCLUDE_DIR libkineto.h HINTS ${TORCH_INCLUDE_DIRS} ${in_python} PATH_SUFFIXES kineto REQUIRED)
target_include_directories(simulator SYSTEM PRIVATE ${KINETO_INCLUDE_DIR})

trainbench_test(simulator-tests libtorch simulator_test.cpp)
target_link_libraries(simulator-tests
  PRIVATE accelerator_tests simulator trainbench_suites trainbench_suite trainbench_analysis)

add_executable(simulated-worker)
target_link_libraries(simulated-worker
  PRIVATE simulator planted_suites trainbench_suites trainbench_worker)
