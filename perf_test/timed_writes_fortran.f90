! timed_writes_fortran FIELDS STEPS OUTPUT: a model's time loop, which writes a deflated netCDF-4
! record for each step. FIELDS holds raw fields of 720 by 360 reals, which it takes in turn. Prints
! the seconds from before the create to after the close.
program timed_writes_fortran
  use, intrinsic :: iso_fortran_env, only: int64
  use netcdf
  implicit none

  integer, parameter :: columns = 720, rows = 360
  character(len=4096) :: fields, steps_text, path
  integer :: unit, steps, step, ncid, dims(3), time_id, tas_id
  integer(int64) :: bytes, began, ended, rate
  real, allocatable :: tas(:, :)

  call get_command_argument(1, fields)
  call get_command_argument(2, steps_text)
  call get_command_argument(3, path)
  read (steps_text, *) steps
  open (newunit=unit, file=fields, access='stream', action='read')
  inquire (unit, size=bytes)
  allocate (tas(columns, rows))

  call system_clock(began, rate)
  call must(nf90_create(trim(path), nf90_netcdf4, ncid))
  call must(nf90_def_dim(ncid, 'lon', columns, dims(1)))
  call must(nf90_def_dim(ncid, 'lat', rows, dims(2)))
  call must(nf90_def_dim(ncid, 'time', nf90_unlimited, dims(3)))
  call must(nf90_def_var(ncid, 'time', nf90_double, dims(3), time_id))
  call must(nf90_def_var(ncid, 'tas', nf90_float, dims, tas_id, deflate_level=1, shuffle=.true.))
  call must(nf90_enddef(ncid))
  do step = 1, steps
    read (unit, pos=1 + mod(4_int64*size(tas)*(step - 1), bytes)) tas
    call must(nf90_put_var(ncid, time_id, dble(step), [step]))
    call must(nf90_put_var(ncid, tas_id, tas, [1, 1, step]))
  end do
  call must(nf90_close(ncid))
  call system_clock(ended)
  print '(f16.9)', dble(ended - began)/dble(rate)

contains

  subroutine must(status)
    integer, intent(in) :: status
    if (status /= nf90_noerr) error stop trim(nf90_strerror(status))
  end subroutine

end program
