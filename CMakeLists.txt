cmake_minimum_required(VERSION 3.25)
project(headway VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "Cluster messaging that keeps moving while the program computes")

include(GNUInstallDirs)
include(cmake/Options.cmake)

add_subdirectory(src)
