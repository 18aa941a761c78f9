# An OBJECT library, because a linker drops the members of an archive that nothing refers to, and
# nothing refers to a suite: it registers itself.
# Each suite has a namespace of its own, because several are compiled as one file.
add_library(trainbench_suites OBJECT
  backends.cpp batch_size.cpp data_loading.cpp frameworks.cpp glow.cpp grouped_conv.cpp
  input_size.cpp memory_format.cpp resnext.cpp time_to_accuracy.cpp validation.cpp
  execution.cpp glow_checks.cpp images.cpp loader_checks.cpp training.cpp)
trainbench_libtorch_target(trainbench_suites)
# Smaller batches than elsewhere, because these are the files that get edited.
set_target_properties(trainbench_suites PROPERTIES UNITY_BUILD_BATCH_SIZE 3)
target_link_libraries(trainbench_suites PUBLIC trainbench_suite trainbench_models)

file(GLOB rivals CONFIGURE_DEPENDS rivals/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${rivals})
foreach(path IN LISTS rivals)
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  string(APPEND files "{\"${name}\", R\"py(${text})py\"},\n")
endforeach()
file(CONFIGURE OUTPUT rivals_source.hpp @ONLY CONTENT [[
namespace trainbench::frameworks_suite {
inline constexpr struct { const char* name; const char* text; } rivals[] = {@files@};
}
]])
target_include_directories(trainbench_suites SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(trainbench_suites PRIVATE ${CMAKE_DL_LIBS})

add_executable(bench-worker)
target_link_libraries(bench-worker PRIVATE trainbench_suites trainbench_worker)
