find_package(Threads REQUIRED)

# Defines the imported target ncref::NAME from a header and a library.
function(ncref_find_library name header library)
  if(TARGET ncref::${name})
    return()
  endif()
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  find_library(${name}_LIBRARY ${library} REQUIRED)
  add_library(ncref::${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(ncref::${name} PROPERTIES
    IMPORTED_LOCATION ${${name}_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
endfunction()

# Only verify's helper and the tests link netCDF-C; all else takes just its headers.
ncref_find_library(netcdf netcdf_dispatch.h netcdf)
ncref_find_library(crypto openssl/evp.h crypto)
