# Sets LOCKSTEP_MPI_FLAVOURS to the MPI libraries to build for, the default one first. Each flavour
# has a target mpi::FLAVOUR and a launcher LOCKSTEP_LAUNCHER_FLAVOUR.
set(LOCKSTEP_MPI_FLAVOURS "")
if(NOT LOCKSTEP_MPI)
  return()
endif()

find_package(MPI 3 COMPONENTS C)
if(NOT MPI_C_FOUND OR NOT MPIEXEC_EXECUTABLE)
  return()
endif()

function(lockstep_add_mpi flavour library launcher)
  add_library(mpi::${flavour} INTERFACE IMPORTED)
  target_link_libraries(mpi::${flavour} INTERFACE ${library})
  target_compile_definitions(mpi::${flavour} INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  set(LOCKSTEP_LAUNCHER_${flavour} ${launcher} PARENT_SCOPE)
  set(LOCKSTEP_MPI_FLAVOURS ${LOCKSTEP_MPI_FLAVOURS} ${flavour} PARENT_SCOPE)
endfunction()

include(CheckSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_C)
check_symbol_exists(OPEN_MPI mpi.h LOCKSTEP_DEFAULT_IS_OPEN_MPI)
unset(CMAKE_REQUIRED_LIBRARIES)

if(NOT LOCKSTEP_DEFAULT_IS_OPEN_MPI)
  lockstep_add_mpi(mpich MPI::MPI_C ${MPIEXEC_EXECUTABLE})
  return()
endif()
lockstep_add_mpi(openmpi MPI::MPI_C ${MPIEXEC_EXECUTABLE})

# Debian lets MPICH stand beside Open MPI.
find_program(LOCKSTEP_MPICH_LAUNCHER mpiexec.mpich)
find_library(LOCKSTEP_MPICH_LIBRARY mpich)
find_path(LOCKSTEP_MPICH_HEADERS mpich/mpi.h)
if(LOCKSTEP_MPICH_LAUNCHER AND LOCKSTEP_MPICH_LIBRARY AND LOCKSTEP_MPICH_HEADERS)
  lockstep_add_mpi(mpich ${LOCKSTEP_MPICH_LIBRARY} ${LOCKSTEP_MPICH_LAUNCHER})
  target_include_directories(mpi::mpich INTERFACE ${LOCKSTEP_MPICH_HEADERS}/mpich)
endif()
