add_library(trainbench_suite STATIC)
trainbench_libtorch_target(trainbench_suite)
trainbench_sources(trainbench_suite . axis.cpp suite.cpp)
trainbench_sources(trainbench_suite worker device.cpp failure.cpp flops.cpp graph.cpp
  kernel_trace.cpp memory_meter.cpp observer.cpp profile.cpp serve.cpp standalone.cpp tally.cpp
  timing.cpp)
target_link_libraries(trainbench_suite PUBLIC trainbench_model benchmark::benchmark)
target_compile_definitions(trainbench_suite PRIVATE TRAINBENCH_BUILD_TYPE="$<CONFIG>")

# A program that links this and some suites is a worker.
add_library(trainbench_worker STATIC worker/main.cpp)
add_library(trainbench::worker ALIAS trainbench_worker)
trainbench_harness_target(trainbench_worker)
target_link_libraries(trainbench_worker PUBLIC trainbench_suite)

if(NOT TARGET torch_cuda)
  trainbench_sources(trainbench_suite cuda absent.cpp)
  return()
endif()

# A PyTorch wheel keeps cuDNN in a sibling package, with no unversioned library name.
find_package(CUDAToolkit REQUIRED)
set(wheel ${TORCH_INSTALL_PREFIX}/../nvidia/cudnn)
find_path(TRAINBENCH_CUDNN_INCLUDE cudnn.h HINTS ${wheel}/include ${CUDAToolkit_INCLUDE_DIRS} REQUIRED)
find_library(TRAINBENCH_CUDNN NAMES libcudnn.so.9 cudnn
  HINTS ${wheel}/lib ${CUDAToolkit_LIBRARY_DIR} REQUIRED)
trainbench_sources(trainbench_suite cuda convolution.cpp runtime.cpp)
target_include_directories(trainbench_suite SYSTEM PRIVATE ${TRAINBENCH_CUDNN_INCLUDE})
target_link_libraries(trainbench_suite PRIVATE CUDA::cudart ${TRAINBENCH_CUDNN} ${CMAKE_DL_LIBS})
