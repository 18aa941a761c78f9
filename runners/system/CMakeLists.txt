add_library(trainbench_system STATIC)
trainbench_harness_target(trainbench_system)
trainbench_sources(trainbench_system files digest.cpp files.cpp)
trainbench_sources(trainbench_system machine gpu.cpp host.cpp)
trainbench_sources(trainbench_system process command.cpp interrupt.cpp process.cpp process_tree.cpp
  socket.cpp supervisor.cpp)
trainbench_sources(trainbench_system sandbox caches.cpp calls.cpp checkpoint_stores.cpp overlay.cpp
  private_view.cpp sandbox.cpp shared_view.cpp store.cpp tracee.cpp tracer.cpp)
trainbench_sources(trainbench_system text json.cpp secrets.cpp shell.cpp spelling.cpp units.cpp)
trainbench_optimise_fully(files/digest.cpp)
target_include_directories(trainbench_system SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(trainbench_system
  PUBLIC $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> PRIVATE ${CMAKE_DL_LIBS})

# Only this generator links libseccomp, so that `bench` needs no library for its filter.
add_executable(make-filter sandbox/make_filter.cpp)
trainbench_harness_target(make-filter)
target_include_directories(make-filter SYSTEM PRIVATE ${SECCOMP_INCLUDE_DIR})
target_link_libraries(make-filter PRIVATE ${SECCOMP_LIBRARY})
add_custom_command(OUTPUT filter.cpp COMMAND make-filter > filter.cpp DEPENDS make-filter)
target_sources(trainbench_system PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/filter.cpp)

# It is loaded into users' programs, so it must bring no library along.
add_library(bench-preload MODULE sandbox/preload.cpp)
set_target_properties(bench-preload PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} SKIP_BUILD_RPATH ON)
target_include_directories(bench-preload PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(bench-preload PRIVATE
  -Wall -Wextra -fno-exceptions -fno-rtti -fvisibility-inlines-hidden -U_FORTIFY_SOURCE)
target_link_options(bench-preload PRIVATE LINKER:--as-needed)
