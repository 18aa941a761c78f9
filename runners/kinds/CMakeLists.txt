add_library(trainbench_kinds STATIC
  any_program.cpp bundled.cpp former_command.cpp kind.cpp own_worker.cpp rebuild.cpp script.cpp script_case.cpp script_variables.cpp
  variants.cpp)
trainbench_harness_target(trainbench_kinds)
target_link_libraries(trainbench_kinds PUBLIC trainbench_programs trainbench_versions)
