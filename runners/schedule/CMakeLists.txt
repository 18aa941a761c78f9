add_library(trainbench_schedule STATIC
  budget.cpp effort.cpp experiment.cpp inspect.cpp job.cpp launch.cpp plan.cpp pool.cpp sampler.cpp
  schedule.cpp side.cpp spare.cpp summary.cpp team.cpp team_reply.cpp worker.cpp)
trainbench_harness_target(trainbench_schedule)
target_link_libraries(trainbench_schedule
  PUBLIC trainbench_machine trainbench_disk trainbench_stats trainbench_traces trainbench_versions)
