add_library(trainbench_kinds STATIC
  any_program.cpp build.cpp bundled.cpp dependencies.cpp former_command.cpp kind.cpp old_code.cpp
  own_worker.cpp relocation.cpp script.cpp script_case.cpp script_variables.cpp uploads.cpp
  variants.cpp)
trainbench_harness_target(trainbench_kinds)
target_link_libraries(trainbench_kinds PUBLIC trainbench_programs trainbench_versions)
