# Everything here is found by globbing; docs/contributing.md says what goes where.

ncref_list_layers(layers ${PROJECT_SOURCE_DIR})

file(GLOB unit_tests CONFIGURE_DEPENDS unit/tst_*.c)
file(GLOB tools CONFIGURE_DEPENDS tools/*.c)
foreach(source IN LISTS unit_tests tools)
  cmake_path(GET source STEM name)
  ncref_add_client(${name} ${source})
  target_link_libraries(${name} PRIVATE ${layers})
  if(source IN_LIST unit_tests)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES LABELS "unit;threads" TIMEOUT 300 SKIP_RETURN_CODE 77)
  endif()
endforeach()

file(GLOB programs CONFIGURE_DEPENDS programs/*.c programs/*.f90)
foreach(source IN LISTS programs)
  cmake_path(GET source STEM name)
  ncref_add_client(${name} ${source})
endforeach()

file(GLOB preloads CONFIGURE_DEPENDS preloads/*.c)
foreach(source IN LISTS preloads)
  cmake_path(GET source STEM name)
  add_library(${name} MODULE ${source})
  set_target_properties(${name} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()

add_subdirectory(fuzz)
add_subdirectory(toy)
if(MPI_C_FOUND)
  add_subdirectory(mpi)
endif()

ncref_add_pytests(debian ${NCREF_PYTHON})
ncref_add_pytests(peers ${NCREF_ENVS}/peers/bin/python)

ncref_find_sanitizer_runtime(sanitizer_runtime)
file(CONFIGURE OUTPUT sanitizer.json
  CONTENT [[{"names": "${NCREF_SANITIZE}", "runtime": "${sanitizer_runtime}"}]])
