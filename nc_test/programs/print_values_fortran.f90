! print_values_fortran FILE VARIABLE...: prints what print_values prints, through netCDF-Fortran.
! With --inquire first, it asks whether the file exists before it opens it, as models do.
! It uses netcdf.inc because one compiler cannot read another's netcdf.mod.
program print_values_fortran
  implicit none
  include 'netcdf.inc'
  character(len=4096) :: argument
  integer :: ncid, i, first
  logical :: exists

  first = 1
  call get_command_argument(first, argument)
  if (argument == '--inquire') then
    first = 2
    call get_command_argument(first, argument)
    inquire (file=trim(argument), exist=exists)
    if (.not. exists) error stop 'no such file'
  end if
  call must(nf_open(trim(argument), nf_nowrite, ncid))
  do i = first + 1, command_argument_count()
    call get_command_argument(i, argument)
    call print_variable(trim(argument))
  end do
  call must(nf_close(ncid))

contains

  subroutine must(status)
    integer, intent(in) :: status
    if (status /= nf_noerr) error stop trim(nf_strerror(status))
  end subroutine

  subroutine print_variable(name)
    character(len=*), intent(in) :: name
    integer, dimension(nf_max_var_dims) :: dimids, start, count
    integer :: varid, rank, last, records, j
    double precision, allocatable :: values(:)

    call must(nf_inq_varid(ncid, name, varid))
    call must(nf_inq_varndims(ncid, varid, rank))
    call must(nf_inq_vardimid(ncid, varid, dimids))
    start = 1
    count = 1
    do j = 1, rank
      call must(nf_inq_dimlen(ncid, dimids(j), count(j)))
    end do
    last = max(rank, 1)
    records = count(last)
    count(last) = 1

    allocate (values(product(count)))
    do j = 1, records
      start(last) = j
      call must(nf_get_vara_double(ncid, varid, start, count, values))
      print '(es26.17e3)', values
    end do
  end subroutine

end program
