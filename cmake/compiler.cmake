if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

set(c_options -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes
    -Wformat=2 -Wundef -Wvla -Wwrite-strings
    -ffp-contract=off) # fused multiply-add would change unpacked values in their last bit
if(NCREF_WERROR)
  list(APPEND c_options -Werror)
endif()
if(NCREF_FUZZ)
  set(NCREF_SANITIZE address,undefined)
  list(APPEND c_options -fsanitize=fuzzer-no-link)
  add_compile_definitions(NCREF_FUZZ __SANITIZE_ADDRESS__=1) # which only GCC defines by itself
endif()
if(NCREF_SANITIZE)
  list(APPEND c_options -g -fsanitize=${NCREF_SANITIZE} -fno-sanitize-recover=all
       -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${NCREF_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${c_options}>")
add_compile_definitions(_GNU_SOURCE NCREF_VERSION="${PROJECT_VERSION}")

# Properties of what is installed. It finds its libraries where the link did, in the build folder
# too: CMake would otherwise pad that path with an empty entry, which means the working folder.
set(NCREF_RPATH INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
