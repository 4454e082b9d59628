// Writes the table in docs/settings.md from the library's own, or checks that it is current.
#include <headway/settings.hpp>

#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

namespace {

std::string table() {
  std::ostringstream text;
  text << "| Variable | Default | Accepts | Meaning |\n|---|---|---|---|\n";
  for (const headway::SettingInfo& setting : headway::Settings{}.describe()) {
    text << "| `" << setting.variable << "` | "
         << (setting.default_value.empty() ? "none" : '`' + setting.default_value + '`') << " | "
         << setting.accepts << " | " << setting.description << " |\n";
  }
  return text.str();
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() != 2 || (arguments[0] != "check" && arguments[0] != "write")) {
    std::cerr << "usage: settings_page check|write FILE\n";
    return 2;
  }
  const std::string& path = arguments[1];
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  const std::string page = contents.str();

  const std::size_t start = page.find("| Variable |");
  const std::size_t end = page.find("\n\n", start);
  if (end == std::string::npos) {
    std::cerr << path << " has no table of variables\n";
    return 1;
  }
  const std::string current = page.substr(0, start) + table() + page.substr(end + 1);
  if (arguments[0] == "write") return (std::ofstream(path) << current).flush() ? 0 : 1;
  if (current == page) return 0;
  std::cerr << path << " is stale. Run: cmake --build --preset release --target settings-docs\n";
  return 1;
}
