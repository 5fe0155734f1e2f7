pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.c)
add_executable(unit-tests ${unit_sources})
target_link_libraries(unit-tests PRIVATE cli PkgConfig::CRITERION)
# The functions that unit/reconciler_fakes.c replaces.
foreach(function cgroup_selector_set clock_gettime fleet_files_publish guard_reload guard_start listing_read pins_open
        pins_try_open policy_map_list policy_map_lookup process_spawn shared_policy_set shared_policy_unset)
    target_link_options(unit-tests PRIVATE LINKER:--wrap=${function})
endforeach()

file(GLOB tools CONFIGURE_DEPENDS tools/*.c)
foreach(source ${tools})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE cli)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)
endforeach()

# Without the fuzzer's own main(), so that every build compiles them.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.c)
add_library(fuzz-targets OBJECT ${fuzz_sources})
target_compile_options(fuzz-targets PRIVATE -UNDEBUG)
target_link_libraries(fuzz-targets PUBLIC cli)
if(CREDGUARD_FUZZ)
    add_executable(fuzzer)
    target_link_libraries(fuzzer PRIVATE fuzz-targets -fsanitize=fuzzer)
endif()

# `ctest -L quick` needs no root. The other suites do, and tests/run finds their binaries in build*/.
add_test(NAME unit COMMAND unit-tests)
set_tests_properties(unit PROPERTIES LABELS quick)
foreach(suite e2e sanitized fuzz upgrade 6.1 6.12 7.3 6.1-no-lsm 6.12-no-lsm 7.3-no-lsm)
    add_test(NAME ${suite} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${suite})
    set_tests_properties(${suite} PROPERTIES LABELS root TIMEOUT 2700)
endforeach()
