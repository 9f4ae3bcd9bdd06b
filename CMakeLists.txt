# attnc is a Python package, so there is nothing to compile. This file gives `check-attn`, and gives a project that
# adds this directory `attn_add_kernel()`.
cmake_minimum_required(VERSION 3.20)
project(attnc LANGUAGES NONE)

include(cmake/AttnKernel.cmake)

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  get_filename_component(tools "${ATTN_COMPILE}" DIRECTORY)
  find_program(ATTN_LIT lit HINTS "${tools}" REQUIRED)

  attn_add_kernel(example-kernel SOURCE examples/attention.mlir)
  add_custom_target(check-attn
    COMMAND "${ATTN_LIT}" -sv "--param=output=${PROJECT_BINARY_DIR}/lit" "${PROJECT_SOURCE_DIR}/test/lit"
    COMMENT "Running the lit tests"
    USES_TERMINAL VERBATIM)
  add_dependencies(check-attn example-kernel)
endif()
