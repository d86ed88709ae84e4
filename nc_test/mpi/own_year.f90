! own_year open|open_par SET: each rank sums its own year of `tas`, a day at a time.
program own_year
  use mpi
  use netcdf
  implicit none

  integer, parameter :: year_days = 365
  character(4096) :: how, path
  integer :: rank, ncid, varid, day, ignored
  double precision :: values(4, 3, 1), total = 0

  call mpi_init(ignored)
  call mpi_comm_rank(mpi_comm_world, rank, ignored)
  call get_command_argument(1, how)
  call get_command_argument(2, path)
  if (how == "open_par") then
    call must(nf90_open_par(path, nf90_nowrite, mpi_comm_world, mpi_info_null, ncid))
  else
    call must(nf90_open(path, nf90_nowrite, ncid))
  end if
  call must(nf90_inq_varid(ncid, "tas", varid))
  if (how == "open_par") call must(nf90_var_par_access(ncid, varid, nf90_collective))
  do day = 1, year_days
    call must(nf90_get_var(ncid, varid, values, start=[1, 1, rank*year_days + day]))
    total = total + sum(values)
  end do
  call must(nf90_close(ncid))
  print "(i0, 1x, f0.4)", rank, total
  call mpi_finalize(ignored)

contains

  subroutine must(status)
    integer, intent(in) :: status
    if (status /= nf90_noerr) error stop nf90_strerror(status)
  end subroutine
end program
