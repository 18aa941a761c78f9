add_library(trainbench_gate STATIC
  acceptances.cpp baselines.cpp calibration.cpp compare.cpp judge.cpp judge_counters.cpp judge_counts.cpp
  judge_figures.cpp judge_time.cpp merge.cpp outcome.cpp policy.cpp rule.cpp same_training.cpp)
trainbench_harness_target(trainbench_gate)
target_link_libraries(trainbench_gate PUBLIC trainbench_record trainbench_stats)
