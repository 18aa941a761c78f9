add_library(trainbench_versions STATIC
  arrivals.cpp checkout.cpp fingerprint.cpp git.cpp installation.cpp installed_copies.cpp
  installed_extensions.cpp kept_workers.cpp local_files.cpp packages.cpp range.cpp rewrites.cpp)
trainbench_harness_target(trainbench_versions)
find_program(TRAINBENCH_PYTHON python3 DOC "The interpreter that draws reports")
set_source_files_properties(installation.cpp PROPERTIES COMPILE_DEFINITIONS
  "TRAINBENCH_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";TRAINBENCH_PYTHON=\"${TRAINBENCH_PYTHON}\"")
target_link_libraries(trainbench_versions PUBLIC trainbench_process trainbench_record)
