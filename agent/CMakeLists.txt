# libclrlens.so: all that runs inside the target. It needs only libc, and exports one function.
file(GLOB_RECURSE agent_sources CONFIGURE_DEPENDS *.c ../common/*.c)
add_library(agent SHARED ${agent_sources})
set_target_properties(agent PROPERTIES OUTPUT_NAME clrlens C_VISIBILITY_PRESET hidden)
target_include_directories(agent PRIVATE . ../include ../common ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(agent PRIVATE libexpat.a libjansson.a libsodium.a)
target_compile_options(agent PRIVATE -Os -ffunction-sections -fdata-sections -fstack-protector-strong
                       -include ${CMAKE_CURRENT_SOURCE_DIR}/platform/linux/old_glibc.h)
target_link_options(agent PRIVATE -Wl,--gc-sections -Wl,-z,now -Wl,-z,defs
                    -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_source_files_properties(tracing/probes.c tracing/ring.c tracing/snapshot.c guests/fan_out.c
                            PROPERTIES COMPILE_OPTIONS -O2)

# The names of the opcodes, for dumps.
file(READ ../include/clrlens_opcodes.h opcode_header)
string(REGEX MATCHALL "CLRLENS_[A-Z0-9_]+" opcodes "${opcode_header}")
foreach(opcode ${opcodes})
  string(SUBSTRING ${opcode} 8 -1 name)
  string(TOLOWER ${name} name)
  string(REPLACE _ . name ${name})
  string(APPEND opcode_names "{${opcode}, \"${name}\"},\n")
endforeach()
file(CONFIGURE OUTPUT opcode_names.inc CONTENT "${opcode_names}")

set(packed ${CMAKE_CURRENT_BINARY_DIR}/stripped.so.gz)
add_custom_command(OUTPUT ${packed} DEPENDS agent
  COMMAND ${CMAKE_OBJCOPY} --strip-all $<TARGET_FILE:agent> stripped.so
  COMMAND gzip -9nf stripped.so)
add_custom_target(packed_agent DEPENDS ${packed})
set(PACKED_AGENT ${packed} PARENT_SCOPE)
