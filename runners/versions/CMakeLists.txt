add_library(trainbench_versions STATIC
  arrivals.cpp changed_files.cpp checkout.cpp fingerprint.cpp generated_modules.cpp git.cpp
  ignored_lines.cpp installation.cpp installed_copies.cpp installed_extensions.cpp installer.cpp
  kept_workers.cpp local_files.cpp packages.cpp range.cpp requirements.cpp rewrites.cpp)
trainbench_harness_target(trainbench_versions)
target_include_directories(trainbench_versions SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
find_program(TRAINBENCH_PYTHON python3 DOC "The interpreter that draws reports")
set_source_files_properties(installation.cpp PROPERTIES COMPILE_DEFINITIONS
  "TRAINBENCH_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";TRAINBENCH_PYTHON=\"${TRAINBENCH_PYTHON}\"")
target_link_libraries(trainbench_versions PUBLIC trainbench_process trainbench_record)
