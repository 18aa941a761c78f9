add_library(trainbench_run STATIC
  calibrate.cpp compare.cpp comparison.cpp comparison_opening.cpp explain.cpp jobs.cpp
  launch_needs.cpp open.cpp recorder.cpp references.cpp replays.cpp run.cpp)
trainbench_harness_target(trainbench_run)
target_link_libraries(trainbench_run PUBLIC 
  trainbench_diagnose trainbench_formats trainbench_gate trainbench_kinds)
