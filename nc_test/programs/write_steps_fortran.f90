! write_steps_fortran NAME: a time loop through netCDF-Fortran, with the calls that take its own
! way into netCDF-C. It uses netcdf.inc because one compiler cannot read another's netcdf.mod.
program write_steps_fortran
  implicit none
  include 'netcdf.inc'
  character(len=4096) :: name
  integer :: ncid, dims(2), varid, step, x, storage, chunk(2), size, slots, preemption
  real(8) :: row(5)

  call get_command_argument(1, name)
  call must(nf_create(trim(name), nf_netcdf4, ncid))
  call must(nf_def_dim(ncid, 'x', 5, dims(1)))
  call must(nf_def_dim(ncid, 'time', nf_unlimited, dims(2)))
  call must(nf_def_var(ncid, 'v', nf_float, 2, dims, varid))
  call must(nf_def_var_chunking(ncid, varid, nf_chunked, [3, 2]))
  call must(nf_def_var_deflate(ncid, varid, 1, 1, 1))
  call must(nf_set_var_chunk_cache(ncid, varid, 8, 101, 50))
  call must(nf_put_att_text(ncid, varid, 'units', 1, 'K'))
  call must(nf_enddef(ncid))
  do step = 1, 7
    row = [(10 * step + x, x = 1, 5)]
    call must(nf_put_vara_double(ncid, varid, [1, step], [5, 1], row))
    if (step == 3) call must(nf_sync(ncid))
  end do
  call must(nf_inq_var_chunking(ncid, varid, storage, chunk))
  call must(nf_get_var_chunk_cache(ncid, varid, size, slots, preemption))
  call must(nf_get_vara_double(ncid, varid, [1, 2], [5, 1], row))
  print *, storage, chunk, size, slots, preemption, row
  call must(nf_close(ncid))

contains

  subroutine must(status)
    integer, intent(in) :: status
    if (status /= nf_noerr) error stop trim(nf_strerror(status))
  end subroutine

end program
