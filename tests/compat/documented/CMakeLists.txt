cmake_minimum_required(VERSION 3.28)
project(products LANGUAGES CXX)

if(TRAINBENCH_URL)
  include(FetchContent)
  FetchContent_Declare(trainbench GIT_REPOSITORY ${TRAINBENCH_URL} GIT_TAG main EXCLUDE_FROM_ALL)
  FetchContent_MakeAvailable(trainbench)
else()
  find_package(trainbench REQUIRED)
endif()

add_executable(products suite.cpp)
target_link_libraries(products PRIVATE trainbench::worker)
