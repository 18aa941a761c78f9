add_library(trainbench_diagnose STATIC
  blocks.cpp breakdown.cpp device_findings.cpp device_text.cpp difference.cpp findings.cpp fit.cpp
  growth.cpp mistakes.cpp needless.cpp outside.cpp ranks.cpp remedies.cpp shares.cpp slowed_line.cpp)
trainbench_harness_target(trainbench_diagnose)
target_link_libraries(trainbench_diagnose PUBLIC trainbench_prose)
