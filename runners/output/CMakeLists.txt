add_library(trainbench_output STATIC)
trainbench_harness_target(trainbench_output)
trainbench_sources(trainbench_output formats brief.cpp csv.cpp gbench_out.cpp junit.cpp markdown.cpp
  outputs.cpp trace.cpp)
trainbench_sources(trainbench_output messages advice.cpp describe.cpp remarks.cpp searches.cpp
  segments.cpp)
trainbench_sources(trainbench_output terminal comparison.cpp progress.cpp results.cpp text.cpp
  verdicts.cpp)
target_link_libraries(trainbench_output PUBLIC trainbench_model)
