add_executable(bench)
trainbench_harness_target(bench)
trainbench_optimise_little(bench)
trainbench_sources(bench . accept.cpp arguments.cpp base_rules.cpp baseline.cpp bisect.cpp
  calibrate.cpp compare.cpp completion.cpp doctor.cpp explain.cpp export.cpp flags.cpp history.cpp
  init.cpp list.cpp main.cpp merge.cpp nightly.cpp options.cpp parts.cpp project_jobs.cpp
  recorded.cpp report.cpp run.cpp tune.cpp)
trainbench_sources(bench project changes.cpp project.cpp starter.cpp workflow.cpp)
target_include_directories(bench SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
target_link_libraries(bench PRIVATE trainbench_engine CLI11::CLI11)
add_dependencies(bench bench-preload)
set_source_files_properties(arguments.cpp PROPERTIES
  COMPILE_DEFINITIONS TRAINBENCH_VERSION="${PROJECT_VERSION}")
