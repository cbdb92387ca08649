! mpi_probe.c in Fortran: the same arguments and the same answers.
! Of the known defects it tests only the one in the Fortran bindings.
program mpi_probe
  use, intrinsic :: iso_fortran_env, only: output_unit
  implicit none
  include 'mpif.h'
  character(len=MPI_MAX_LIBRARY_VERSION_STRING) :: text
  character(len=32) :: world
  integer :: length, rank, ranks, error, at
  logical :: complete

  text = ''
  call MPI_Get_library_version(text, length, error)
  if (command_argument_count() == 0) write (output_unit, '(a)') trim(text)
  at = scan(text, achar(0)//achar(10)//achar(13))
  if (at > 0) text(at:) = ''
  do
    at = scan(text, achar(9)//';[]'//achar(92))
    if (at == 0) exit
    text(at:at) = ' '
  end do
  call answer('library', text)

  if (command_argument_count() > 0) then
    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
    write (world, '(i0, "/", i0)') rank, ranks
    call answer('world', world)
    ! A null request is always complete.
    call MPI_Request_get_status(MPI_REQUEST_NULL, complete, MPI_STATUS_IGNORE, error)
    call answer('fortran-get-status', merge('ok    ', 'defect', complete))
    call MPI_Finalize(error)
  end if

contains

  subroutine answer(key, value)
    character(len=*), intent(in) :: key, value
    write (output_unit, '(a)') 'gpuguard-mpi '//key//'='//trim(value)
    flush (output_unit)
  end subroutine answer

end program mpi_probe
