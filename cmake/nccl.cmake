# Sets LOCKSTEP_WITH_NCCL where there is NCCL's header and its library.

# pip installs NCCL in the Python environment round a folder of the PATH, and only as libnccl.so.2.
string(REPLACE ":" ";" folders "$ENV{PATH}")
list(FILTER folders INCLUDE REGEX "^/")
set(from_pip "")
foreach(folder IN LISTS folders)
  file(GLOB found "${folder}/../lib/python3*/*-packages/nvidia/nccl")
  list(APPEND from_pip ${found})
endforeach()

find_path(LOCKSTEP_NCCL_HEADERS nccl.h HINTS ENV NCCL_HOME ${CUDAToolkit_INCLUDE_DIRS}
  PATHS ${from_pip} PATH_SUFFIXES include)
find_library(LOCKSTEP_NCCL_LIBRARY NAMES nccl libnccl.so.2 NAMES_PER_DIR
  HINTS ENV NCCL_HOME ${CUDAToolkit_LIBRARY_DIR} PATHS ${from_pip} PATH_SUFFIXES lib lib64)
if(LOCKSTEP_NCCL_HEADERS AND LOCKSTEP_NCCL_LIBRARY)
  set(LOCKSTEP_WITH_NCCL ON)
  get_filename_component(LOCKSTEP_NCCL_FOLDER ${LOCKSTEP_NCCL_LIBRARY} DIRECTORY)
endif()
