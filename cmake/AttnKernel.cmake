# attn_add_kernel(<name> SOURCE <file.mlir> [TARGET <cpu|sm_90>] [OUTPUT <file.vmfb>] [OPTIONS <flag>...])
#
# Adds a target that compiles SOURCE with attn-compile, to <name>.vmfb in the current build directory unless OUTPUT says
# otherwise, and sets <name>_VMFB to that path. TARGET defaults to cpu, and OPTIONS go to attn-compile.

include_guard(GLOBAL)

find_program(ATTN_COMPILE attn-compile HINTS "${CMAKE_CURRENT_LIST_DIR}/../.venv/bin" REQUIRED
             DOC "attn-compile, from the attnc Python package")

function(attn_add_kernel name)
  cmake_parse_arguments(PARSE_ARGV 1 kernel "" "SOURCE;TARGET;OUTPUT" "OPTIONS")
  if(NOT kernel_SOURCE OR kernel_UNPARSED_ARGUMENTS OR kernel_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "attn_add_kernel: got '${ARGV}', expected <name> SOURCE <file> [TARGET <target>] "
                        "[OUTPUT <file>] [OPTIONS <flag>...]")
  endif()
  if(NOT kernel_TARGET)
    set(kernel_TARGET cpu)
  endif()
  if(NOT kernel_OUTPUT)
    set(kernel_OUTPUT "${name}.vmfb")
  endif()
  get_filename_component(source "${kernel_SOURCE}" ABSOLUTE)
  get_filename_component(output "${kernel_OUTPUT}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
  get_filename_component(folder "${output}" DIRECTORY)

  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND "${ATTN_COMPILE}" "${source}" "--target=${kernel_TARGET}" ${kernel_OPTIONS} -o "${output}"
    DEPENDS "${source}" "${ATTN_COMPILE}"
    COMMENT "Compiling ${kernel_SOURCE} for ${kernel_TARGET}"
    VERBATIM)
  add_custom_target(${name} ALL DEPENDS "${output}")
  set(${name}_VMFB "${output}" PARENT_SCOPE)
endfunction()
