# vkpack_add_pack(TARGET MODEL model.onnx [OUTPUT model.vkpack] [FLAGS ...] [DEPENDS ...])
#
# Compiles a model as a step of the build. OUTPUT is relative to the current binary folder, and is
# the model's name by default. DEPENDS lists other files that the pack is made from, such as
# external weights or a tuning file. The target's property VKPACK_FILE is the pack's path.
# vkmlc is looked for beside libvkpack and on PATH, unless VKMLC_EXECUTABLE names it.
function(vkpack_add_pack target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MODEL;OUTPUT" "FLAGS;DEPENDS")
  if(NOT arg_MODEL OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR
      "usage: vkpack_add_pack(TARGET MODEL FILE [OUTPUT FILE] [FLAGS ...] [DEPENDS ...])")
  endif()
  if(TARGET vkmlc AND NOT CMAKE_CROSSCOMPILING)
    set(compiler vkmlc)
  else()
    find_program(VKMLC_EXECUTABLE vkmlc HINTS "${vkpack_BIN_DIR}" NO_CMAKE_FIND_ROOT_PATH REQUIRED)
    set(compiler "${VKMLC_EXECUTABLE}")
  endif()
  if(NOT arg_OUTPUT)
    cmake_path(GET arg_MODEL STEM LAST_ONLY stem)
    set(arg_OUTPUT "${stem}.vkpack")
  endif()
  cmake_path(ABSOLUTE_PATH arg_MODEL NORMALIZE)
  cmake_path(ABSOLUTE_PATH arg_OUTPUT BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  cmake_path(GET arg_OUTPUT PARENT_PATH folder)
  add_custom_command(OUTPUT "${arg_OUTPUT}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND "${compiler}" "${arg_MODEL}" -o "${arg_OUTPUT}" --quiet ${arg_FLAGS}
    DEPENDS "${arg_MODEL}" "${compiler}" ${arg_DEPENDS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" VERBATIM)
  add_custom_target(${target} ALL DEPENDS "${arg_OUTPUT}")
  set_target_properties(${target} PROPERTIES VKPACK_FILE "${arg_OUTPUT}")
endfunction()
