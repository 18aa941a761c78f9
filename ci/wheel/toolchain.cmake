# pip builds with the pinned toolchain, so a machine needs no compiler or library of its own, and the
# program runs on any Linux from glibc 2.28 on.
execute_process(COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/../environment toolchain
  OUTPUT_VARIABLE prefix OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(TRAINBENCH_TOOLCHAIN ${prefix})
set(CMAKE_CXX_COMPILER ${prefix}/bin/g++)
set(CMAKE_FIND_ROOT_PATH ${prefix}) # before whatever else the machine has
list(PREPEND CMAKE_PREFIX_PATH ${prefix})
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static-libstdc++ -static-libgcc")
set(ZLIB_USE_STATIC_LIBS ON)
set(TRAINBENCH_PYTHON "" CACHE FILEPATH "An installed copy uses the one beside it")
