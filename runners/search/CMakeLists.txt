add_library(trainbench_search STATIC
  alibi.cpp ancestry.cpp belief.cpp bisect.cpp hunt.cpp inquiry.cpp journal.cpp rig.cpp running_order.cpp
  track.cpp tune.cpp)
trainbench_harness_target(trainbench_search)
target_link_libraries(trainbench_search PUBLIC trainbench_run)
