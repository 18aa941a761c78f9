# An OBJECT library, because a linker drops the members of an archive that nothing refers to, and
# nothing refers to a suite: it registers itself.
# Each suite has a namespace of its own, because several are compiled as one file.
add_library(trainbench_suites OBJECT
  backends.cpp batch_size.cpp data_loading.cpp frameworks.cpp glow.cpp grouped_conv.cpp
  input_size.cpp memory_format.cpp resnext.cpp time_to_accuracy.cpp validation.cpp
  glow_checks.cpp images.cpp loader_checks.cpp training.cpp)
trainbench_libtorch_target(trainbench_suites)
# Smaller batches than elsewhere, because these are the files that get edited.
set_target_properties(trainbench_suites PROPERTIES UNITY_BUILD_BATCH_SIZE 3)
target_link_libraries(trainbench_suites PUBLIC trainbench_suite trainbench_models)

file(READ frameworks.py python)
file(READ frameworks_peers.py peers)
file(CONFIGURE OUTPUT frameworks_source.hpp @ONLY CONTENT [[
namespace trainbench::frameworks_suite {
inline constexpr const char* source = R"py(@python@)py";
inline constexpr const char* peers = R"py(@peers@)py";
}
]])
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS frameworks.py frameworks_peers.py)
target_include_directories(trainbench_suites SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(trainbench_suites PRIVATE ${CMAKE_DL_LIBS})

add_executable(bench-worker)
target_link_libraries(bench-worker PRIVATE trainbench_suites trainbench_worker)
