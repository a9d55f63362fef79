cmake_minimum_required(VERSION 3.18)
project(kernels CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(benchmark REQUIRED)

add_executable(kernels
  main.cpp
  bignum.cpp
  chacha20.cpp
  edit_distance.cpp
  fft.cpp
  interpreter.cpp
  live_across_calls.cpp
  matrix_tile.cpp
  nbody.cpp
  parser.cpp
  sha256.cpp
  sorting_network.cpp
  stencil.cpp
)
target_compile_options(kernels PRIVATE -ffunction-sections)  # So that a layout can move each.
target_link_libraries(kernels PRIVATE benchmark::benchmark)

# Every sample of time links it again, which lld does several times as fast.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  include(CheckLinkerFlag)
  check_linker_flag(CXX -fuse-ld=lld HAS_LLD)
  target_link_options(kernels PRIVATE $<$<BOOL:${HAS_LLD}>:-fuse-ld=lld>)
endif()
