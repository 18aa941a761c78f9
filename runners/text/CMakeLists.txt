add_library(trainbench_text STATIC json.cpp json_skim.cpp secrets.cpp shell.cpp spelling.cpp units.cpp)
trainbench_harness_target(trainbench_text)
trainbench_optimise_fully(json_skim.cpp)
target_link_libraries(trainbench_text PUBLIC $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
