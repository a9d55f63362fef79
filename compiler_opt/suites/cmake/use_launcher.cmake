# Puts OPTBENCH_LAUNCHER before the compiler in every C and C++ target. It does so last, so that
# the project cannot replace it, and CMake's own probes, which run at -O0, never see it.
if(OPTBENCH_PROJECT_INCLUDE)  # The user's own CMAKE_PROJECT_INCLUDE.
  foreach(optbench_file IN LISTS OPTBENCH_PROJECT_INCLUDE)
    include("${optbench_file}")
  endforeach()
endif()
include_guard(GLOBAL)
set(OPTBENCH_LAUNCHER_USED ON CACHE INTERNAL "")
if(CMAKE_VERSION VERSION_LESS 3.21)
  message(FATAL_ERROR "optbench needs CMake 3.21 or later")
endif()

# A variable that the project or a toolchain file sets hides the one from the command line.
function(optbench_check_compiler directory language)
  get_directory_property(enabled DIRECTORY "${directory}" DEFINITION CMAKE_${language}_COMPILER_LOADED)
  get_directory_property(used DIRECTORY "${directory}" DEFINITION CMAKE_${language}_COMPILER)
  set(wanted "${OPTBENCH_${language}_COMPILER}")
  if(NOT enabled OR NOT wanted OR used STREQUAL wanted)
    return()
  endif()
  get_filename_component(found "${used}" PROGRAM)
  get_filename_component(found "${found}" REALPATH)
  get_filename_component(real "${wanted}" REALPATH)
  if(NOT found STREQUAL real)
    message(FATAL_ERROR "The project or its toolchain file sets CMAKE_${language}_COMPILER to "
      "${used}, in place of the variant's ${wanted}. Remove that setting, or make it the "
      "variant's `compiler`.")
  endif()
endfunction()

function(optbench_use_launcher directory)
  optbench_check_compiler("${directory}" C)
  optbench_check_compiler("${directory}" CXX)
  get_property(targets DIRECTORY "${directory}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    foreach(property C_COMPILER CXX_COMPILER C_LINKER CXX_LINKER)
      set_property(TARGET ${target} PROPERTY ${property}_LAUNCHER "${OPTBENCH_LAUNCHER}")
    endforeach()
    # The older way to use ccache. Empty values hide those of the directory and the global ones.
    set_target_properties(${target} PROPERTIES RULE_LAUNCH_COMPILE "" RULE_LAUNCH_LINK "")
  endforeach()
  get_property(children DIRECTORY "${directory}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    optbench_use_launcher("${child}")
  endforeach()
endfunction()

# The project's own deferred calls may add targets, so let them go first. Not for ever: one of them
# may be waiting to be last too.
function(optbench_finish turns)
  cmake_language(DEFER GET_CALL_IDS waiting)
  if(waiting AND turns GREATER 0)
    math(EXPR turns "${turns} - 1")
    cmake_language(EVAL CODE "cmake_language(DEFER CALL optbench_finish ${turns})")
  else()
    optbench_use_launcher("${CMAKE_SOURCE_DIR}")
  endif()
endfunction()

cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL optbench_finish 100)
