cmake_minimum_required(VERSION 3.20)
project(mix C)
add_executable(mix mix.c)
