#include "perf/command.hpp"

#include <headway/headway.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "perf/client.hpp"
#include "perf/plan.hpp"
#include "perf/report.hpp"
#include "perf/server.hpp"
#include "system.hpp"
#include "text.hpp"
#include "usage_error.hpp"

namespace headway::cli::perf {
namespace {

// A worker that allows one transport cannot fall back to another.
void force_transport(Settings& settings, std::string_view typed) {
  const std::string name = keyword(typed);
  settings.transports.clear();
  std::vector<std::string> names;
  for (const TransportInfo& transport : transports(settings)) {
    if (transport.name == name && !transport.available) {
      throw std::runtime_error(fmt::format("{} is unavailable: {}", name, transport.reason));
    }
    names.push_back(transport.name);
  }
  if (std::ranges::count(names, name) == 0) {
    throw UsageError(fmt::format("--transport: \"{}\" is not a transport; this build has {}", typed,
                                 fmt::join(names, ", ")));
  }
  settings.transports = {name};
}

void serve(const Options& options, const Settings& settings, const std::string& where) {
  if (!options.test.empty()) parse_test(options.test);
  Worker worker(settings);
  Server server(worker);
  const std::string address = worker.listen(where);
  if (options.second_process) {
    output(address + '\n');
  } else {
    output(fmt::format("Listening on {}\n", address));
    output(fmt::format("Serving a client over {}\n", server.await_client().transport()));
  }
  server.serve();
}

std::vector<std::string> second_process_arguments(const Options& options) {
  std::vector<std::string> arguments{"perf", "--listen", "127.0.0.1:0", second_process_flag};
  if (options.transport) arguments.insert(arguments.end(), {"--transport", *options.transport});
  return arguments;
}

// All but the size.
Step parse_step(const Options& options) {
  Step step{.test = parse_test(options.test)};
  if (options.memory) {
    step.memory = parse_memory(*options.memory);
    if (!has_region(step.test)) throw UsageError("--memory: only put, get and fetch-add take it");
  }
  if (options.window) {
    step.window = parse_window(*options.window);
    if (!has_window(step.test)) {
      throw UsageError(fmt::format("--window: {} has one message in flight", name_of(step.test)));
    }
  }
  return step;
}

void measure(const Options& options, const Settings& settings) {
  Step step = parse_step(options);
  const std::vector<std::size_t> sizes =
      parse_sizes(options.sizes.value_or(std::string(default_size(step.test))));
  for (const std::size_t size : sizes) {
    if (takes_size(step.test, size)) continue;
    throw UsageError(fmt::format("--size: fetch-add takes 4 or 8 bytes, not {}", size));
  }
  const bool sensible = options.seconds > 0 && options.seconds <= 86400;
  if (!sensible) throw UsageError("--seconds: expected more than 0, and at most 86400");
  step.size = std::ranges::max(sizes);
  check_memory(step);

  // The worker comes first, so that a bad key is reported once. It goes last, so that after a
  // failure it has no live peer to wait for.
  Worker worker(settings);
  std::optional<SecondProcess> second;
  if (!options.connect) second.emplace(second_process_arguments(options));
  const Peer server = worker.connect(second ? second->read_line() : options.connect.value_or(""));
  server.connected().get();
  if (options.transport && server.transport() != keyword(*options.transport)) {
    throw std::runtime_error(
        fmt::format("asked for {}, but connected over {}", *options.transport, server.transport()));
  }

  Client client(server);
  Report report(step.test, step.memory, server.transport(), sizes.size(), options.json);
  for (const std::size_t size : sizes) {
    step.size = size;
    report.add(client.measure(step, Seconds(options.seconds),
                              [&](double done) { report.show_progress(size, done); }));
  }
  client.finish();
  if (second) second->join();
  report.finish();
}

}  // namespace

void run(const Options& options) {
  // The first process has already warned about this environment.
  Settings base;
  if (options.second_process) base.log_sink = [](LogLevel, std::string_view) {};
  Settings settings = Settings::from_environment(base);
  settings.log_sink = {};

  if (options.transport) force_transport(settings, *options.transport);
  if (options.listen) {
    serve(options, settings, *options.listen);
  } else {
    measure(options, settings);
  }
}

}  // namespace headway::cli::perf
