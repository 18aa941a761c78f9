add_library(trainbench_formats STATIC
  brief.cpp csv.cpp gbench_in.cpp gbench_out.cpp junit.cpp markdown.cpp outputs.cpp
  result_files.cpp trace.cpp)
trainbench_harness_target(trainbench_formats)
target_link_libraries(trainbench_formats PUBLIC trainbench_prose trainbench_traces Threads::Threads)
