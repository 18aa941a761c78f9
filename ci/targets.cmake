# The two kinds of target, each with its options and one precompiled header.

add_library(trainbench_options INTERFACE)
target_include_directories(trainbench_options INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:include/trainbench>)
# LibTorch's RecordFunction has another layout without NDEBUG, and LibTorch is built with it.
target_compile_definitions(trainbench_options INTERFACE $<$<NOT:$<CONFIG:Release>>:NDEBUG>)
target_compile_features(trainbench_options INTERFACE cxx_std_20)
target_link_libraries(trainbench_options INTERFACE $<BUILD_INTERFACE:Boost::headers>)
if(SKBUILD)
  include(${PROJECT_SOURCE_DIR}/ci/wheel/static-fmt.cmake)
  target_link_libraries(trainbench_options INTERFACE trainbench_fmt)
elseif(TRAINBENCH_SUITES)
  target_link_libraries(trainbench_options INTERFACE fmt::fmt)
else() # so that an installed `bench` need not find fmt
  target_link_libraries(trainbench_options INTERFACE fmt::fmt-header-only)
endif()

# Neither kind does the arithmetic that is timed; LibTorch does. -O1 halves the first build, and
# the few files with loops of their own ask for more.
# Even precompiled, the headers cost seconds a file, so files are compiled several at a time; two
# files of one folder must not use the same private name.
function(trainbench_compile_like headers target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TRAINBENCH_UNITY} UNITY_BUILD_BATCH_SIZE 6)
  # With no absolute path in a unity file, ccache can serve one checkout from another's build.
  set_target_properties(${target} PROPERTIES UNITY_BUILD_RELOCATABLE ON)
  target_link_libraries(${target} PUBLIC trainbench_options)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wno-missing-field-initializers $<$<CONFIG:Release>:-O1>)
  if(NOT target STREQUAL headers)
    target_precompile_headers(${target} REUSE_FROM ${headers})
  endif()
endfunction()

# Part of `bench`, which never links LibTorch.
function(trainbench_harness_target target)
  trainbench_compile_like(trainbench_harness_headers ${target})
endfunction()

# Part of a worker.
function(trainbench_libtorch_target target)
  target_link_libraries(${target} PUBLIC torch)
  # The libtorch.so of PyPI's wheel exports its own copy of std::filesystem, whose remove_all
  # crashes. A symbol binds to the first library that has it, so the C++ runtime must come first.
  # Link options precede every library, and pass on to any program that links this target.
  target_link_options(${target} PUBLIC LINKER:--push-state,--no-as-needed,-lstdc++,--pop-state)
  trainbench_compile_like(trainbench_libtorch_headers ${target})
endfunction()

# Adds the files of one folder, which are compiled apart from those of other folders.
function(trainbench_sources target folder)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  string(MAKE_C_IDENTIFIER ${folder} name)
  set(count 0)
  foreach(file IN LISTS ARGN)
    math(EXPR batch "${count} / 25")
    math(EXPR count "${count} + 1")
    cmake_path(SET path NORMALIZE ${folder}/${file})
    target_sources(${target} PRIVATE ${path})
    set_source_files_properties(${path} PROPERTIES UNITY_GROUP ${name}_${batch})
  endforeach()
endfunction()

# For code that mostly waits for other processes. It compiles a fifth faster, which pip's users feel.
function(trainbench_optimise_little target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-Og> -Wno-maybe-uninitialized)
endfunction()

function(trainbench_optimise_fully)
  set_source_files_properties(${ARGN} PROPERTIES
    COMPILE_OPTIONS $<$<CONFIG:Release>:-O3> SKIP_PRECOMPILE_HEADERS ON)
endfunction()

# An installed copy has no repository to ask where it came from, and `bench init` needs to know.
function(trainbench_install_origin folder)
  execute_process(COMMAND bash ${PROJECT_SOURCE_DIR}/ci/origin OUTPUT_FILE ${PROJECT_BINARY_DIR}/origin
    ERROR_QUIET)
  install(FILES ${PROJECT_BINARY_DIR}/origin DESTINATION ${folder})
endfunction()

file(CONFIGURE OUTPUT headers.cpp CONTENT "")
set(kinds harness)
if(TRAINBENCH_SUITES)
  list(APPEND kinds libtorch)
endif()
foreach(kind IN LISTS kinds)
  add_library(trainbench_${kind}_headers OBJECT ${PROJECT_BINARY_DIR}/headers.cpp)
  cmake_language(CALL trainbench_${kind}_target trainbench_${kind}_headers)
  target_precompile_headers(trainbench_${kind}_headers PRIVATE
    <algorithm> <chrono> <filesystem> <fstream> <functional> <map> <optional> <random> <ranges>
    <set> <sstream> <utility> <variant> <vector> <fmt/format.h> <fmt/ranges.h>)
endforeach()
target_precompile_headers(trainbench_harness_headers PRIVATE
  <regex> <boost/algorithm/string.hpp> <nlohmann/json.hpp>)
target_link_libraries(trainbench_harness_headers PRIVATE nlohmann_json::nlohmann_json)
if(TRAINBENCH_SUITES)
  target_precompile_headers(trainbench_libtorch_headers PRIVATE <torch/nn/module.h> <torch/nn/init.h>)
endif()
