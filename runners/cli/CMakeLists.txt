add_executable(bench
  accept.cpp arguments.cpp base_rules.cpp baseline.cpp bisect.cpp calibrate.cpp compare.cpp completion.cpp doctor.cpp
  explain.cpp export.cpp flags.cpp history.cpp init.cpp list.cpp main.cpp merge.cpp nightly.cpp
  options.cpp parts.cpp project_jobs.cpp recorded.cpp report.cpp run.cpp tune.cpp)
trainbench_harness_target(bench)
target_link_libraries(bench PRIVATE
  trainbench_search trainbench_history trainbench_project trainbench_terminal CLI11::CLI11)
set_source_files_properties(arguments.cpp PROPERTIES
  COMPILE_DEFINITIONS TRAINBENCH_VERSION="${PROJECT_VERSION}")
