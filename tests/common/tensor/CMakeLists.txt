plexus_test(tensor SOURCES dtype_test.cc view_test.cc DEPS plexus_tensor)

add_executable(widen widen.cc)
target_link_libraries(widen PRIVATE plexus_tensor)
