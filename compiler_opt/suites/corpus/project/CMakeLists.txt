# optbench writes inputs.h and llvm_options.h into the build folder, and names the libraries that
# it found: LLVM_DIR, and SPIRV_LIBRARY with SPIRV_INCLUDE_DIR.
cmake_minimum_required(VERSION 3.21)
project(corpus C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

option(STATIC_LLVM "Link LLVM's static libraries even where its own tools do not")

find_package(benchmark REQUIRED)
add_executable(corpus main.cpp)
target_link_libraries(corpus PRIVATE benchmark::benchmark)
target_include_directories(corpus PRIVATE "${CMAKE_BINARY_DIR}")

if(LLVM_DIR)
  find_package(LLVM REQUIRED CONFIG NO_DEFAULT_PATH)
  target_sources(corpus PRIVATE llvm_stages.cpp)
  target_include_directories(corpus SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
  target_compile_definitions(corpus PRIVATE CORPUS_HAS_LLVM)
  if(LLVM_LINK_LLVM_DYLIB AND NOT STATIC_LLVM)
    target_link_libraries(corpus PRIVATE LLVM)
  else()
    # These targets bring an embedded model and its runtime along, which llvm-config leaves out.
    llvm_map_components_to_libnames(libraries irreader ${LLVM_TARGETS_TO_BUILD})
    target_link_libraries(corpus PRIVATE ${libraries})
  endif()
endif()

if(SPIRV_LIBRARY)
  target_sources(corpus PRIVATE spirv_stages.cpp)
  target_include_directories(corpus SYSTEM PRIVATE "${SPIRV_INCLUDE_DIR}")
  target_link_libraries(corpus PRIVATE "${SPIRV_LIBRARY}")
endif()
