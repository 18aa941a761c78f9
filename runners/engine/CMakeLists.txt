add_library(trainbench_engine STATIC)
trainbench_harness_target(trainbench_engine)
trainbench_optimise_little(trainbench_engine)
trainbench_sources(trainbench_engine adapters adapter.cpp gbench_program.cpp node_agent.cpp
  whole_process.cpp)
trainbench_sources(trainbench_engine bisect ancestry.cpp bisect.cpp commit_runner.cpp driver.cpp
  environment_diff.cpp gauge.cpp journal.cpp noisy_bisect.cpp posterior.cpp)
trainbench_sources(trainbench_engine checkout added_files.cpp changed_files.cpp checkout.cpp
  fingerprint.cpp generated_modules.cpp git.cpp ignored_lines.cpp installation.cpp
  installed_copies.cpp installed_extensions.cpp installer.cpp kept_workers.cpp local_files.cpp
  packages.cpp range.cpp requirement_changes.cpp requirements.cpp rewrites.cpp)
trainbench_sources(trainbench_engine run calibrate.cpp compare.cpp comparison.cpp
  comparison_opening.cpp explain.cpp jobs.cpp launch_needs.cpp open.cpp project_thresholds.cpp
  recorder.cpp references.cpp replays.cpp run.cpp)
trainbench_sources(trainbench_engine schedule budget.cpp case_run.cpp effort.cpp experiment.cpp
  follow.cpp horizon.cpp inspect.cpp joint_reply.cpp launch.cpp plan.cpp pool.cpp
  rank_coordinator.cpp sampler.cpp schedule.cpp side.cpp warm_worker.cpp summary.cpp worker.cpp)
trainbench_sources(trainbench_engine targets any_program.cpp build.cpp bundled.cpp dependencies.cpp
  job_at_commit.cpp base_code.cpp own_worker.cpp relocation.cpp script.cpp script_case.cpp
  script_variables.cpp target.cpp uploads.cpp variants.cpp)
trainbench_sources(trainbench_engine tune trial_plan.cpp trial_runner.cpp tune.cpp)
target_include_directories(trainbench_engine SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
target_link_libraries(trainbench_engine PUBLIC trainbench_analysis)

find_program(TRAINBENCH_PYTHON python3 DOC "The interpreter that draws reports")
set_source_files_properties(checkout/installation.cpp PROPERTIES COMPILE_DEFINITIONS
  "TRAINBENCH_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";TRAINBENCH_PYTHON=\"${TRAINBENCH_PYTHON}\"")
