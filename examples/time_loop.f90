! time_loop NAME: writes a field step by step, as a model does. It knows nothing of ncref.
program time_loop
  use netcdf
  implicit none
  integer, parameter :: nx = 36, ny = 18, steps = 12
  character(len=4096) :: name
  integer :: ncid, dims(3), time_id, field_id, step, x
  real :: field(nx, ny)

  call get_command_argument(1, name)
  call check(nf90_create(trim(name), nf90_netcdf4, ncid))
  call check(nf90_def_dim(ncid, 'x', nx, dims(1)))
  call check(nf90_def_dim(ncid, 'y', ny, dims(2)))
  call check(nf90_def_dim(ncid, 'time', nf90_unlimited, dims(3)))
  call check(nf90_def_var(ncid, 'time', nf90_double, dims(3), time_id))
  call check(nf90_put_att(ncid, time_id, 'units', 'days since 2000-01-01'))
  call check(nf90_def_var(ncid, 'temperature', nf90_float, dims, field_id, &
                          chunksizes=[nx, ny, 1], deflate_level=1))
  call check(nf90_enddef(ncid))

  do step = 1, steps
    field = spread([(270.0 + step + 0.25 * x, x = 1, nx)], 2, ny)
    call check(nf90_put_var(ncid, time_id, step, start=[step]))
    call check(nf90_put_var(ncid, field_id, field, start=[1, 1, step]))
    if (mod(step, 4) == 0) call check(nf90_sync(ncid))  ! readers now see these steps
  end do
  call check(nf90_close(ncid))

contains

  subroutine check(status)
    integer, intent(in) :: status
    if (status /= nf90_noerr) error stop trim(nf90_strerror(status))
  end subroutine

end program
