# With NCREF_FUZZ each target is a libFuzzer program. Otherwise it replays the files that it is
# given, and those in inputs/ are tests. docs/fuzzing.md says more.

# sandbox.c stands in for these.
set(replaced ncref_local_submit ncref_http_submit ncref_io_list ncref_io_route
    ncref_read_user_file ncref_aws_keys_from_process ncref_aws_keys_from_role
    ncref_aws_keys_from_container ncref_helper_start)
# A target that reached one of these all the same would abort.
set(forbidden curl_multi_init curl_easy_init connect posix_spawn)
set(wraps ${replaced} ${forbidden})
list(TRANSFORM wraps PREPEND LINKER:--wrap=)
foreach(name IN LISTS forbidden)
  list(APPEND wraps LINKER:--defsym=__wrap_${name}=fuzz_forbidden)
endforeach()

add_library(fuzz_harness OBJECT sandbox.c exercise.c main.c mutate.c)
target_link_libraries(fuzz_harness PUBLIC ncref_settings ncref_open ncref_write)
target_link_options(fuzz_harness INTERFACE ${wraps} LINKER:--as-needed)
if(NCREF_FUZZ)
  target_link_options(fuzz_harness INTERFACE -fsanitize=fuzzer)
endif()

file(GLOB sources CONFIGURE_DEPENDS targets/*.c)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_harness)
  set_target_properties(fuzz_${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/nc_test)

  file(GLOB inputs CONFIGURE_DEPENDS inputs/${name}/*)
  if(inputs)
    add_test(NAME fuzz/${name} COMMAND fuzz_${name} ${inputs})
    set_tests_properties(fuzz/${name} PROPERTIES LABELS fuzz TIMEOUT 120)
  endif()
endforeach()

target_compile_definitions(fuzz_settings PRIVATE $<TARGET_PROPERTY:ncref_settings,COMPILE_DEFINITIONS>)
