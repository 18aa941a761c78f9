cmake_minimum_required(VERSION 3.25)
project(trainbench VERSION 0.1.0 LANGUAGES CXX)

option(TRAINBENCH_TESTS "Build the tests" OFF)
option(TRAINBENCH_UNITY "Compile several files at a time" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

find_package(Boost 1.74 CONFIG QUIET)
if(NOT TARGET Boost::headers) # conda-forge's header-only package has no CMake files
  find_path(BOOST_INCLUDE_DIR boost/version.hpp REQUIRED)
  add_library(Boost::headers INTERFACE IMPORTED)
  target_include_directories(Boost::headers INTERFACE ${BOOST_INCLUDE_DIR})
endif()
find_package(benchmark 1.8 REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_package(fmt 11 REQUIRED)
find_package(libjpeg-turbo REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(PNG REQUIRED)
find_package(Torch 2.10 REQUIRED)
find_package(ZLIB REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

include(ci/targets.cmake)

foreach(folder text files stats process disk protocol record traces prose gate diagnose formats history machine
    versions schedule programs kinds run search terminal cli suite cuda libtorch)
  add_subdirectory(runners/${folder})
endforeach()
add_subdirectory(reference_models)
add_subdirectory(suites)

add_custom_target(programs DEPENDS bench bench-worker)
include(ci/install.cmake)

if(TRAINBENCH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
