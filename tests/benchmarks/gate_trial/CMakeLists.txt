add_executable(trial-worker workloads.cpp)
trainbench_libtorch_target(trial-worker)
target_link_libraries(trial-worker PRIVATE trainbench_worker trainbench_models)
