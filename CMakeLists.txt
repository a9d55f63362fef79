cmake_minimum_required(VERSION 3.21)
project(optbench LANGUAGES NONE)

set(PACKAGES "g++ python3-dev libelf-dev libpfm4-dev libzycore-dev libzydis-dev nlohmann-json3-dev")
function(missing what package)
  message(FATAL_ERROR "${what} is missing. Install it: sudo apt-get install ${package}\n"
    "All that the build needs:\n  sudo apt-get install ${PACKAGES}")
endfunction()

if(NOT CMAKE_CXX_COMPILER AND NOT CMAKE_TOOLCHAIN_FILE AND NOT DEFINED ENV{CXX})
  find_program(ANY_CXX NAMES c++ g++ clang++)
  if(NOT ANY_CXX)
    missing("A C++ compiler" g++)
  endif()
endif()
enable_language(C CXX)

option(OPTBENCH_WERROR "Treat warnings as errors" OFF)
set(OPTBENCH_SANITIZE "" CACHE STRING "The value of -fsanitize=")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra $<$<BOOL:${OPTBENCH_WERROR}>:-Werror>)
# GCC 12 finds overlaps that are not there in std::string (its bug 105329).
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
include_directories(cpp)

function(require_header header package)
  find_path(${package}_INCLUDE ${header})
  if(NOT ${package}_INCLUDE)
    missing(${header} ${package})
  endif()
  include_directories(SYSTEM ${${package}_INCLUDE})
endfunction()
require_header(gelf.h libelf-dev)
require_header(nlohmann/json.hpp nlohmann-json3-dev)
require_header(perfmon/pfmlib.h libpfm4-dev)
require_header(Zydis/Zydis.h libzydis-dev)
require_header(Zycore/Types.h libzycore-dev)
find_package(Python COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  missing(Python.h python3-dev)
endif()
find_package(pybind11 CONFIG REQUIRED)

add_library(binary STATIC cpp/binary/aarch64.cpp cpp/binary/elf_file.cpp cpp/binary/x86.cpp)
target_link_libraries(binary PUBLIC elf Zydis)

add_executable(optbench-guard cpp/base/guard_main.cpp)

add_executable(optbench-launcher
  cpp/instrument/archive.cpp
  cpp/instrument/assembly.cpp
  cpp/instrument/blocks.cpp
  cpp/instrument/call_report.cpp
  cpp/instrument/compiler_call.cpp
  cpp/instrument/counted_object.cpp
  cpp/instrument/invocation.cpp
  cpp/instrument/launcher_main.cpp
  cpp/instrument/lto.cpp
  cpp/instrument/marks.cpp
  cpp/instrument/placement.cpp
  cpp/instrument/probes.cpp
  cpp/instrument/rewriter.cpp
  cpp/instrument/runner.cpp)
target_link_libraries(optbench-launcher PRIVATE binary)

add_library(optbench-fork-server MODULE cpp/instrument/fork_server.cpp)

add_library(optbench-runtime MODULE
  cpp/pmu/counter_group.cpp
  cpp/runtime/callgrind.cpp
  cpp/runtime/channel.cpp
  cpp/runtime/google_benchmark.cpp
  cpp/runtime/gtest.cpp
  cpp/runtime/hooks.cpp
  cpp/runtime/lanes.cpp
  cpp/runtime/region.cpp
  cpp/runtime/start.cpp)

# These live in other people's programs, so they bring no C++ library, and they bind their symbols
# when they are loaded rather than inside a region.
foreach(target optbench-fork-server optbench-runtime)
  target_compile_options(${target} PRIVATE
    -fno-exceptions -fno-rtti -fno-threadsafe-statics -ftls-model=initial-exec -U_GLIBCXX_ASSERTIONS)
  target_link_options(${target} PRIVATE LINKER:-z,now,-z,defs,--as-needed)
  set_target_properties(${target} PROPERTIES PREFIX "")
endforeach()

pybind11_add_module(_core NO_EXTRAS
  cpp/bindings/binary.cpp
  cpp/bindings/harness.cpp
  cpp/bindings/main.cpp
  cpp/bindings/pmu.cpp
  cpp/bindings/process.cpp
  cpp/harness/benchmark_report.cpp
  cpp/harness/command.cpp
  cpp/harness/google_benchmark.cpp
  cpp/harness/gtest.cpp
  cpp/harness/gtest_batch.cpp
  cpp/harness/sample_log.cpp
  cpp/binary/block_table.cpp
  cpp/binary/dropped.cpp
  cpp/pmu/counter_group.cpp
  cpp/pmu/events.cpp
  cpp/pmu/pfm.cpp
  cpp/session/block_counts.cpp
  cpp/session/callgrind_dumps.cpp
  cpp/session/hook_plan.cpp
  cpp/base/process.cpp
  cpp/session/session.cpp
  cpp/session/tasks.cpp)
target_link_libraries(_core PRIVATE binary pfm)

# Most of the time of a build, and of clang-tidy, would go on reading the same headers again.
set_target_properties(_core optbench-launcher PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)

if(OPTBENCH_SANITIZE)
  foreach(target binary optbench-guard optbench-launcher _core)
    target_compile_options(${target} PRIVATE -O1 -g1 -fsanitize=${OPTBENCH_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=${OPTBENCH_SANITIZE})
  endforeach()
  # The programs that it lives in have no sanitizer's library.
  target_compile_options(optbench-runtime PRIVATE -fsanitize=undefined -fsanitize-undefined-trap-on-error)
endif()

install(TARGETS _core optbench-fork-server optbench-guard optbench-launcher optbench-runtime
  DESTINATION compiler_opt)
# support/emulation.py compiles the runtime for other CPUs.
install(DIRECTORY cpp/runtime DESTINATION compiler_opt/runtime-source)
foreach(file binary/table_format.h pmu/counter_group.cpp pmu/counter_group.h base/fd.h base/task_filter.h)
  cmake_path(GET file PARENT_PATH folder)
  install(FILES cpp/${file} DESTINATION compiler_opt/runtime-source/${folder})
endforeach()
