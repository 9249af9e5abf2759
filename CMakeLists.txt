cmake_minimum_required(VERSION 3.19)
project(clrlens VERSION 0.1.0 LANGUAGES C)

option(CLRLENS_SANITIZE "Build with ASan and UBSan, linked dynamically" OFF)
option(CLRLENS_FUZZ "With CLRLENS_SANITIZE and clang: instrument for libFuzzer" OFF)
option(CLRLENS_WERROR "Treat warnings as errors" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Of the folders named linux and windows, a build leaves out those of the other system.
if(WIN32)
  set(OTHER_SYSTEM "/linux/[^/]*$")
else()
  set(OTHER_SYSTEM "/windows/[^/]*$")
endif()

add_compile_definitions(_GNU_SOURCE CLRLENS_VERSION="${PROJECT_VERSION}")
add_compile_options(-g -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral
                    -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    $<$<BOOL:${CLRLENS_WERROR}>:-Werror>)

if(WIN32)
  include(cmake/windows.cmake)
endif()

# For a folder of libraries that are built as a user's would be, without our additions to Windows's libc.
function(use_plain_libc)
  get_directory_property(options COMPILE_OPTIONS)
  list(FILTER options EXCLUDE REGEX "libc\\.h")
  set_directory_properties(PROPERTIES COMPILE_OPTIONS "${options}")
endfunction()

if(WIN32)
  add_subdirectory(src/dac/helper)
endif()

# Before the sanitizers, which a .NET process could not load.
add_subdirectory(agent)
add_subdirectory(examples/plugins)
add_subdirectory(tests/profilers agent/profilers EXCLUDE_FROM_ALL)

# The 32-bit build has only what clrlens.exe carries, and the libraries that go with the agent.
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  return()
endif()

if(CLRLENS_SANITIZE)
  add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=all
                      $<$<BOOL:${CLRLENS_FUZZ}>:-fsanitize=fuzzer-no-link>)
  add_link_options(-fsanitize=address,undefined)
  # stb_ds's hash shifts bytes into the sign bit.
  set_source_files_properties(common/base/containers.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=shift)
elseif(WIN32)
  add_compile_options(-O2 -ffunction-sections -fstack-protector-strong)
else()
  add_compile_options(-O2 -fPIE -ffunction-sections -fdata-sections -fstack-protector-strong
                      -fno-asynchronous-unwind-tables)
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS common/*.c src/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/cli/main\\.c$|/src/dac/helper/")
list(FILTER core_sources EXCLUDE REGEX ${OTHER_SYSTEM})
if(WIN32)
  list(FILTER core_sources EXCLUDE REGEX "/src/serve/[^/]*$")
endif()
add_library(core STATIC ${core_sources})
target_include_directories(core PUBLIC common src include)
target_link_libraries(core PUBLIC jansson expat minizip z deflate pcre2-8 supc++ m)
if(NOT WIN32)
  target_link_libraries(core PUBLIC event_extra event_core resolv)
endif()

file(GLOB_RECURSE page_sources CONFIGURE_DEPENDS web/*)
add_custom_command(OUTPUT packed_page.c COMMENT "Bundling the report page"
  COMMAND node scripts/build-page.js ${PROJECT_BINARY_DIR}/packed_page.c
  DEPENDS ${page_sources} scripts/build-page.js package-lock.json tsconfig.json
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
target_sources(core PRIVATE packed_page.c)

add_dependencies(core packed_agent)
set_source_files_properties(src/link/agent_file.c PROPERTIES OBJECT_DEPENDS ${PACKED_AGENT}
                            COMPILE_DEFINITIONS PACKED_AGENT="${PACKED_AGENT}")

# For a static executable: see src/serve/no_lookups.c.
add_library(without_lookups INTERFACE)
target_link_options(without_lookups INTERFACE -Wl,--undefined=no_host_lookup
  -Wl,--defsym=getaddrinfo=no_host_lookup,--defsym=freeaddrinfo=no_host_lookup
  -Wl,--defsym=getnameinfo=no_peer_lookup
  -Wl,--defsym=getservbyname=no_entry_lookup,--defsym=getprotobynumber=no_entry_lookup)

add_executable(clrlens src/cli/main.c)
target_link_libraries(clrlens PRIVATE core)
if(WIN32)
  finish_windows_executable()
elseif(NOT CLRLENS_SANITIZE)
  # build/clrlens.debug keeps the symbols, for profiling and debugging clrlens itself. No thread
  # is cancelled and nothing throws, so the executable needs no unwind data.
  target_link_options(clrlens PRIVATE -static-pie -Wl,--gc-sections)
  target_link_libraries(clrlens PRIVATE without_lookups)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    target_link_options(clrlens PRIVATE -Wl,-z,pack-relative-relocs)
  endif()
  # Only what runs for each call, event or record is compiled for speed rather than size.
  set(cold_sources ${core_sources})
  list(FILTER cold_sources EXCLUDE REGEX
       "/(analysis|base|capture|export|flow|secrets|util)/[^/]*$|/(nettrace|payload|xpress|etw_event|etl_file)[^/]*$|/report/page_")
  set(seldom_run ${core_sources})
  list(FILTER seldom_run INCLUDE REGEX
       "/(flow_run|flow_supervisor|notices|catalog|pattern_syntax|zip|snapshot_json|heap_json|heap_records)\\.c$")
  list(APPEND cold_sources ${seldom_run})
  include(CheckCCompilerFlag)
  check_c_compiler_flag(-Oz HAS_OZ)
  set_source_files_properties(${cold_sources} PROPERTIES COMPILE_OPTIONS $<IF:$<BOOL:${HAS_OZ}>,-Oz,-Os>)
  add_custom_command(TARGET clrlens POST_BUILD
    COMMAND ${CMAKE_OBJCOPY} --only-keep-debug clrlens clrlens.debug
    COMMAND ${CMAKE_OBJCOPY} --strip-all --add-gnu-debuglink=clrlens.debug
            -R .eh_frame -R .eh_frame_hdr -R .gcc_except_table clrlens)
endif()

add_subdirectory(packaging)

enable_testing()
add_subdirectory(tests EXCLUDE_FROM_ALL)
