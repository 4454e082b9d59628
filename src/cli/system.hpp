// What the program needs of the operating system. Each platform has a folder that implements it.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

namespace headway::cli {

bool errors_go_to_terminal();

std::size_t physical_memory();

// Another run of this program, which cannot outlive this object or this process.
class SecondProcess {
 public:
  explicit SecondProcess(std::vector<std::string> arguments);
  SecondProcess(const SecondProcess&) = delete;
  SecondProcess& operator=(const SecondProcess&) = delete;
  ~SecondProcess();

  // The next line that it prints. Throws if it ends first.
  std::string read_line();

  // Waits for it to end. Throws if it failed.
  void join();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace headway::cli
