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

function(optbench_use_launcher directory)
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

cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL optbench_use_launcher "${CMAKE_SOURCE_DIR}")
