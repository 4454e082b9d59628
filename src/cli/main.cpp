#include <headway/info.hpp>

#include <fmt/core.h>

int main() { fmt::print("headway {}\n", headway::version()); }
