add_library(trainbench_traces STATIC
  device.cpp host.cpp idle.cpp operator_times.cpp recording.cpp spans.cpp summary.cpp trace_files.cpp trace_text.cpp)
trainbench_harness_target(trainbench_traces)
trainbench_optimise_fully(recording.cpp trace_text.cpp)
target_link_libraries(trainbench_traces PUBLIC trainbench_record PRIVATE ZLIB::ZLIB)
