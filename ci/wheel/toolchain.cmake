# pip builds with this. The program is linked so that it needs only glibc.
set(prefix $ENV{TRAINBENCH_TOOLCHAIN})
if(NOT prefix)
  execute_process(COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/toolchain bench
    OUTPUT_VARIABLE prefix OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endif()
set(TRAINBENCH_TOOLCHAIN ${prefix})
set(CMAKE_CXX_COMPILER ${prefix}/bin/g++)
set(CMAKE_FIND_ROOT_PATH ${prefix}) # before whatever else the machine has
list(PREPEND CMAKE_PREFIX_PATH ${prefix})
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static-libstdc++ -static-libgcc")
set(ZLIB_USE_STATIC_LIBS ON)
set(TRAINBENCH_PYTHON "" CACHE FILEPATH "An installed copy uses the one beside it")
