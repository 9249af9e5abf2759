# `test-programs` builds every unit test, and every program that the end-to-end tests run.
add_custom_target(test-programs)

# The agent's IL rewriter, which needs no runtime, and so can have unit tests.
file(GLOB il_sources CONFIGURE_DEPENDS ../agent/il/*.c)
add_library(il STATIC ${il_sources})
target_include_directories(il PUBLIC ../agent)
target_link_libraries(il PUBLIC core)
add_dependencies(test-programs test-profilers)
if(WIN32)
  include(windows/programs.cmake)
  return()
endif()
add_dependencies(test-programs sanitized_agent)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE il core cmocka)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  add_dependencies(test-programs ${name})
endforeach()

target_sources(budget_test PRIVATE ../agent/tracing/budget.c)
target_link_options(kernel_test PRIVATE -Wl,--wrap=syscall,--wrap=sysconf,--wrap=ioctl)

add_subdirectory(fuzz)

file(GLOB tools CONFIGURE_DEPENDS tools/*.c)
foreach(source ${tools})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE il core)
  add_dependencies(test-programs ${name})
endforeach()

target_sources(etw_replay PRIVATE ../src/events/windows/etw_feed.c)
target_sources(faulty_clrlens PRIVATE ../src/cli/main.c)
target_link_libraries(faulty_clrlens PRIVATE $<$<NOT:$<BOOL:${CLRLENS_SANITIZE}>>:without_lookups>)
target_link_options(faulty_clrlens PRIVATE -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc
                    $<$<NOT:$<BOOL:${CLRLENS_SANITIZE}>>:-static>)
