# r.R PACKAGE JOB...: does the jobs of test_client_table.py with ncdf4 or terra.

with_ncdf4 <- function(name, is_output) {
  source <- ncdf4::nc_open(if (is_output) "tas.nc" else name)
  tas <- ncdf4::ncvar_get(source, "tas")
  if (is_output) {
    output <- ncdf4::nc_create(name, ncdf4::ncvar_def("tas", "K", source$var$tas$dim))
    ncdf4::ncvar_put(output, "tas", tas)
    ncdf4::nc_close(output)
  }
  ncdf4::nc_close(source)
  tas
}

with_terra <- function(name, is_output) {
  tas <- terra::rast(if (is_output) "tas.nc" else name)
  if (is_output) terra::writeCDF(tas, name, varname = "tas")
  terra::values(tas)
}

arguments <- commandArgs(trailingOnly = TRUE)
do_job <- get(paste0("with_", arguments[1]))
for (job in arguments[-1]) {
  values <- tryCatch(do_job(sub("^>", "", job), startsWith(job, ">")), error = message)
  cat("\nvalues:", values, "\n", file = stderr())
}
