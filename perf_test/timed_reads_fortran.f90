! timed_reads_fortran PLAN all|last CALLS FILE: timed_reads through netCDF-Fortran, for plans of
! one loop over a three-dimensional real variable.
program timed_reads_fortran
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: int64
  use netcdf
  implicit none

  interface
    integer(c_long) function crc32_z(checksum, values, bytes) bind(c)
      import :: c_long, c_float, c_size_t
      integer(c_long), value :: checksum
      real(c_float), intent(in) :: values(*)
      integer(c_size_t), value :: bytes
    end function
  end interface

  character(len=4096) :: plan, mode, calls_text, path, variable
  integer, dimension(3) :: start, count, stride, step
  integer :: unit, loops, as_double, repeats, rank, calls, ncid, varid, i
  integer(c_long) :: checksum = 0
  real(c_float), allocatable :: values(:, :, :)
  double precision :: began, first_call_end = 0, checking_seconds = 0, rest

  call get_command_argument(1, plan)
  call get_command_argument(2, mode)
  call get_command_argument(3, calls_text)
  call get_command_argument(4, path)
  read (calls_text, *) calls
  open (newunit=unit, file=plan, action='read')
  read (unit, *) loops
  read (unit, *) variable, as_double, repeats, rank, (start(i), count(i), stride(i), step(i), i=3, 1, -1)
  if (loops /= 1 .or. rank /= 3 .or. as_double /= 0) error stop 'not a plan for this reader'
  allocate (values(count(1), count(2), count(3)))

  began = now()
  call must(nf90_open(trim(path), nf90_nowrite, ncid))
  call must(nf90_inq_varid(ncid, trim(variable), varid))
  do i = 0, min(calls, repeats) - 1
    call must(nf90_get_var(ncid, varid, values, start + 1 + i*step, count, stride))
    if (i == 0) first_call_end = now()
    if (mode == 'all') call add_to_checksum()
  end do
  call must(nf90_close(ncid))
  rest = now() - first_call_end - checking_seconds

  if (mode /= 'all') call add_to_checksum()
  print '(2f16.9, i12)', first_call_end - began, rest, checksum

contains

  subroutine must(status)
    integer, intent(in) :: status
    if (status /= nf90_noerr) error stop trim(nf90_strerror(status))
  end subroutine

  double precision function now()
    integer(int64) :: ticks, rate
    call system_clock(ticks, rate)
    now = dble(ticks)/dble(rate)
  end function

  subroutine add_to_checksum()
    double precision :: paused
    paused = now()
    checksum = crc32_z(checksum, values, 4*size(values, kind=c_size_t))
    checking_seconds = checking_seconds + now() - paused
  end subroutine

end program
