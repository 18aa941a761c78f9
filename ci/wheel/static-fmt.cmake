# A wheel must need no library, and conda-forge has only a shared fmt. Its header-only form would be
# compiled again in every file, so it is compiled once here. The two flags keep every function that
# the other files expect to find in the library.
file(CONFIGURE OUTPUT fmt.cpp CONTENT "#include <fmt/format.h>\n")
add_library(trainbench_fmt STATIC ${PROJECT_BINARY_DIR}/fmt.cpp)
target_link_libraries(trainbench_fmt PRIVATE fmt::fmt-header-only)
target_compile_options(trainbench_fmt PRIVATE -O1 -fkeep-inline-functions -fno-inline)
# The other files get the same flags as in a checkout, so ci/check-wheel finds them in ccache.
target_compile_definitions(trainbench_fmt INTERFACE FMT_SHARED)
target_include_directories(trainbench_fmt INTERFACE
  $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
