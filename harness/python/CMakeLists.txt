# The package runs under the user's own interpreter, so the build only copies it and needs no Python.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} lockstep_torch/*.py)
foreach(source start.py ${sources})
  set(copy ${LOCKSTEP_MODULE_DIR}/python/${source})
  add_custom_command(OUTPUT ${copy} DEPENDS ${source} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${copy})
  list(APPEND copies ${copy})
endforeach()
add_custom_target(python-package ALL DEPENDS ${copies})
add_dependencies(product python-package)
if(PROJECT_IS_TOP_LEVEL)
  install(FILES start.py DESTINATION lib/lockstep/python)
  install(DIRECTORY lockstep_torch DESTINATION lib/lockstep/python PATTERN __pycache__ EXCLUDE)
endif()

if(LOCKSTEP_TESTS)
  add_test(NAME PyTorch.ScriptsAndTargets
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/run.sh $<TARGET_FILE:lockstep>)
  set_tests_properties(PyTorch.ScriptsAndTargets PROPERTIES
    SKIP_RETURN_CODE 77 TIMEOUT 3600 RESOURCE_LOCK cores)
endif()
