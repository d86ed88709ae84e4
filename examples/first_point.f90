! first_point FILE VARIABLE: prints the time series at the first point of a (time, y, x) variable.
! It is an ordinary netCDF program and knows nothing of ncref.
program first_point
  use netcdf
  implicit none
  character(len=4096) :: path, name
  integer :: ncid, varid, dimids(3), steps
  real, allocatable :: series(:)

  call get_command_argument(1, path)
  call get_command_argument(2, name)
  call check(nf90_open(trim(path), nf90_nowrite, ncid))
  call check(nf90_inq_varid(ncid, trim(name), varid))
  call check(nf90_inquire_variable(ncid, varid, dimids=dimids))
  call check(nf90_inquire_dimension(ncid, dimids(3), len=steps))
  allocate (series(steps))
  call check(nf90_get_var(ncid, varid, series, count=[1, 1, steps]))
  print '(12f6.1)', series
  call check(nf90_close(ncid))

contains

  subroutine check(status)
    integer, intent(in) :: status
    if (status /= nf90_noerr) error stop trim(nf90_strerror(status))
  end subroutine

end program
