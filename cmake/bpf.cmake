# The `skeleton` target: each directory of bpf/ embedded in a header of its own.
find_program(CLANG clang-22 REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin REQUIRED)

set(bpf_flags -target bpf -mcpu=v3 -std=gnu23 -O2 -g -fno-unroll-loops -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=
    ${warnings} -Wno-unused-parameter -I${PROJECT_SOURCE_DIR} -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE})
list(TRANSFORM BPF_INCLUDE_DIRS PREPEND -idirafter OUTPUT_VARIABLE bpf_includes)

set(generated ${PROJECT_BINARY_DIR}/generated)
string(JOIN "\n" one_per_line ${bpf_flags} ${bpf_includes})
file(CONFIGURE OUTPUT ${generated}/compile_flags.txt CONTENT "${one_per_line}\n") # for clang-tidy
file(GLOB_RECURSE bpf_headers CONFIGURE_DEPENDS bpf/*.h vmlinux/*.h)

# One translation unit, because bpftool 7.1 cannot link two objects that call the same kernel function.
function(add_skeleton name type directory)
    file(GLOB sources CONFIGURE_DEPENDS ${directory}/*.c)
    list(TRANSFORM sources PREPEND -include OUTPUT_VARIABLE units)
    add_custom_command(OUTPUT ${generated}/${name}.skel.h
        COMMAND ${CLANG} ${bpf_flags} ${bpf_includes} ${units} -x c -c /dev/null -o ${name}.whole.o
        COMMAND ${BPFTOOL} gen object ${name}.o ${name}.whole.o
        COMMAND ${BPFTOOL} gen skeleton ${name}.o name ${type} > ${name}.skel.tmp
        COMMAND ${CMAKE_COMMAND} -E rename ${name}.skel.tmp ${name}.skel.h
        WORKING_DIRECTORY ${generated} DEPENDS ${sources} ${bpf_headers} VERBATIM)
endfunction()

add_skeleton(guard programs bpf/lsm)
add_skeleton(capture sockets bpf/redirect)
add_skeleton(selection selection bpf/cgroup_selector)
add_skeleton(preemption preemption bpf/preemption)

add_library(skeleton INTERFACE ${generated}/guard.skel.h ${generated}/capture.skel.h ${generated}/selection.skel.h
    ${generated}/preemption.skel.h)
target_include_directories(skeleton SYSTEM INTERFACE ${generated})
