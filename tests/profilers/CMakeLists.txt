# Libraries that the tests load into .NET processes.
add_custom_target(test-profilers)

file(GLOB profilers CONFIGURE_DEPENDS *.c)
foreach(source ${profilers})
  get_filename_component(name ${source} NAME_WE)
  add_library(${name} SHARED ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(${name} PRIVATE -O2)
  add_dependencies(test-profilers ${name})
endforeach()
