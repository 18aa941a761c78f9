add_library(trainbench_model STATIC)
trainbench_harness_target(trainbench_model)
trainbench_sources(trainbench_model protocol agent_config.cpp catalogue.cpp protocol.cpp readings.cpp
  training.cpp)
trainbench_sources(trainbench_model record coverage.cpp finding.cpp job.cpp measurement.cpp
  metric.cpp ranks.cpp record.cpp tally.cpp upgrade.cpp)
target_link_libraries(trainbench_model PUBLIC trainbench_system)
