cmake_minimum_required(VERSION 3.21)
project(optbench LANGUAGES NONE)

set(PACKAGES "g++ python3-dev libelf-dev libpfm4-dev libssl-dev libzycore-dev libzydis-dev nlohmann-json3-dev")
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

function(require_header header package)
  find_path(${package}_INCLUDE ${header})
  if(NOT ${package}_INCLUDE)
    missing(${header} ${package})
  endif()
  include_directories(SYSTEM ${${package}_INCLUDE})
endfunction()
require_header(gelf.h libelf-dev)
require_header(nlohmann/json.hpp nlohmann-json3-dev)
require_header(openssl/sha.h libssl-dev)
require_header(perfmon/pfmlib.h libpfm4-dev)
require_header(Zydis/Zydis.h libzydis-dev)
require_header(Zycore/Types.h libzycore-dev)
find_package(Python COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  missing(Python.h python3-dev)
endif()
find_package(pybind11 CONFIG REQUIRED)

# A folder of cpp/ can include the folders that its target links to, and no others.
foreach(folder base binary bindings command compile_cache harness launcher pmu rewriter runtime session)
  set(root ${CMAKE_BINARY_DIR}/cpp/${folder})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_SOURCE_DIR}/cpp/${folder} ${root}/${folder} SYMBOLIC)
  add_library(${folder}-headers INTERFACE)
  target_include_directories(${folder}-headers INTERFACE ${root})
  file(GLOB ${folder}_SOURCES CONFIGURE_DEPENDS cpp/${folder}/*.cpp)
endforeach()
list(FILTER base_SOURCES EXCLUDE REGEX "/guard_main.cpp$")
list(FILTER compile_cache_SOURCES EXCLUDE REGEX "/(fork_server|watcher).cpp$")

function(add_layer folder)
  add_library(${folder} STATIC ${${folder}_SOURCES})
  target_link_libraries(${folder} PUBLIC ${folder}-headers ${ARGN})
endfunction()
add_layer(base)
add_layer(binary base elf Zydis)
add_layer(pmu base pfm)
add_layer(session binary pmu runtime-headers)
add_layer(harness session)
add_layer(command base)
add_layer(rewriter binary)
# The launcher starts for every compile, and needs one function of that large library.
find_library(CRYPTO NAMES libcrypto.a crypto REQUIRED)
add_layer(compile_cache command binary ${CRYPTO})
target_compile_definitions(compile_cache PUBLIC OPENSSL_SUPPRESS_DEPRECATED)

pybind11_add_module(_core NO_EXTRAS ${bindings_SOURCES})
target_link_libraries(_core PRIVATE bindings-headers command harness)
add_executable(optbench-launcher ${launcher_SOURCES})
target_link_libraries(optbench-launcher PRIVATE launcher-headers compile_cache rewriter)
add_executable(optbench-guard cpp/base/guard_main.cpp)
target_link_libraries(optbench-guard PRIVATE base)
# Finding a function just before exec would add to the peak memory of the command.
target_link_options(optbench-guard PRIVATE LINKER:-z,now)

add_library(optbench-fork-server MODULE cpp/compile_cache/fork_server.cpp cpp/compile_cache/watcher.cpp)
target_link_libraries(optbench-fork-server PRIVATE compile_cache-headers base-headers)
add_library(runtime OBJECT ${runtime_SOURCES} cpp/pmu/counter_group.cpp)
target_link_libraries(runtime PUBLIC runtime-headers base-headers binary-headers pmu-headers)
add_library(optbench-runtime MODULE)
target_link_libraries(optbench-runtime PRIVATE runtime)
add_library(optbench-allocations MODULE cpp/counting/allocations.cpp)
target_link_libraries(optbench-allocations PRIVATE runtime)
add_library(optbench-braked MODULE cpp/counting/braked_clocks.cpp)
target_link_libraries(optbench-braked PRIVATE runtime)
add_library(optbench-callgrind-start MODULE cpp/counting/callgrind_start.cpp cpp/runtime/channel.cpp)
target_link_libraries(optbench-callgrind-start PRIVATE runtime-headers base-headers binary-headers
  pmu-headers)
target_link_options(optbench-callgrind-start PRIVATE LINKER:-z,initfirst)
add_executable(optbench-callgrind cpp/counting/callgrind_main.cpp)
target_link_libraries(optbench-callgrind PRIVATE base-headers)
set(INSIDE_PROGRAMS optbench-allocations optbench-braked optbench-callgrind
  optbench-callgrind-start optbench-fork-server optbench-runtime)
# These live in other people's programs, so they bring no C++ library, and they bind their symbols
# when they are loaded rather than inside a region.
foreach(target runtime ${INSIDE_PROGRAMS})
  target_compile_options(${target} PRIVATE
    -fno-exceptions -fno-rtti -fno-threadsafe-statics -ftls-model=initial-exec -U_GLIBCXX_ASSERTIONS)
  target_link_options(${target} PRIVATE LINKER:-z,now,-z,defs,--as-needed)
  set_target_properties(${target} PROPERTIES PREFIX "")
endforeach()

# Most of the time of a build, and of clang-tidy, would go on reading the same headers again.
set_target_properties(_core harness session command rewriter compile_cache optbench-launcher
  PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

if(OPTBENCH_SANITIZE)
  foreach(target base binary pmu session harness command rewriter compile_cache _core
      optbench-guard optbench-launcher)
    target_compile_options(${target} PRIVATE -O1 -g1 -fsanitize=${OPTBENCH_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=${OPTBENCH_SANITIZE})
  endforeach()
  # The programs that it lives in have no sanitizer's library.
  target_compile_options(runtime PRIVATE -fsanitize=undefined -fsanitize-undefined-trap-on-error)
endif()

install(TARGETS _core optbench-guard optbench-launcher ${INSIDE_PROGRAMS} DESTINATION compiler_opt)
# tuning/fast/tools.py compiles these against each compiler's own LLVM.
install(DIRECTORY cpp/fast_scorer DESTINATION compiler_opt/fast-scorer-source)
# toolchain/emulation.py compiles the runtime for other CPUs.
install(DIRECTORY cpp/runtime DESTINATION compiler_opt/runtime-source)
foreach(file binary/table_format.h pmu/counter_group.cpp pmu/counter_group.h pmu/sibling.h
    base/fd.h base/task_filter.h base/relatives.h base/waiting.h)
  cmake_path(GET file PARENT_PATH folder)
  install(FILES cpp/${file} DESTINATION compiler_opt/runtime-source/${folder})
endforeach()
