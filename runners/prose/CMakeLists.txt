add_library(trainbench_prose STATIC advice.cpp describe.cpp remarks.cpp searches.cpp)
trainbench_harness_target(trainbench_prose)
target_link_libraries(trainbench_prose PUBLIC trainbench_record)
