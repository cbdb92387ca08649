# The unit tests' program, for the plain build and the sanitized one.
find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.cpp")
add_executable(unit_tests ${sources})
# Most of a file's compile time goes on GoogleTest's headers.
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 7)
target_link_libraries(unit_tests PRIVATE gpuguard_core GTest::gtest_main)
target_compile_definitions(unit_tests PRIVATE CASES_DIRECTORY="${CMAKE_CURRENT_LIST_DIR}/..")
