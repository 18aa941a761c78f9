# So that it is compiled and linted with the tests. tests/fuzz/run makes the fuzzer itself.
add_library(fuzz-readers OBJECT readers.cpp traces.cpp)
trainbench_harness_target(fuzz-readers)
set_target_properties(fuzz-readers PROPERTIES UNITY_BUILD OFF) # each defines the entry point
