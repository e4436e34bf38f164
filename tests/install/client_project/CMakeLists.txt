# A project of someone else's, which knows Plexus only as it is installed.
cmake_minimum_required(VERSION 3.28)
project(client LANGUAGES C CXX)

find_package(plexus 0.1 REQUIRED)
add_executable(client client.cpp)
target_link_libraries(client PRIVATE plexus::client)
