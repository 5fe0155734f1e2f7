cmake_minimum_required(VERSION 4.4)
project(credguard VERSION 0.1.0 LANGUAGES C)

option(CREDGUARD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(CREDGUARD_FUZZ "Also instrument for libFuzzer, which needs clang" OFF)
option(CREDGUARD_TESTS "Build the test programs, which need Criterion" OFF)
option(CREDGUARD_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
if(NOT CREDGUARD_FUZZ AND NOT (CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 16))
    message(FATAL_ERROR "credguard needs GCC 16 or later; name it with -DCMAKE_C_COMPILER")
endif()
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
include(cmake/flags.cmake)
include(cmake/llhttp.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET
    libbpf>=1.1 libbrotlidec libbrotlienc libcjson libnghttp2>=1.50 libpcre2-8 libseccomp libuv libzstd openssl>=3 yaml-0.1 zlib)

pkg_check_modules(CURL REQUIRED libcurl) # loaded at run time

include(cmake/bpf.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS user/*.c)
list(REMOVE_ITEM sources ${PROJECT_SOURCE_DIR}/user/cli/main.c)
add_library(core STATIC ${sources})
target_include_directories(core PUBLIC user ${PROJECT_SOURCE_DIR})
target_compile_options(core PRIVATE --embed-dir=${PROJECT_SOURCE_DIR})
target_include_directories(core SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})
target_link_libraries(core PUBLIC flags llhttp skeleton PkgConfig::LIBRARIES Threads::Threads)

add_executable(credguard user/cli/main.c)
target_compile_definitions(core PUBLIC VERSION="${PROJECT_VERSION}")
target_link_libraries(credguard PRIVATE core)
install(TARGETS credguard)
foreach(runtime runc crun)
    file(CREATE_LINK credguard ${PROJECT_BINARY_DIR}/credguard-${runtime} SYMBOLIC)
    install(FILES ${PROJECT_BINARY_DIR}/credguard-${runtime} TYPE BIN)
endforeach()
include(cmake/package.cmake)

if(CREDGUARD_TESTS)
    add_subdirectory(tests)
endif()
