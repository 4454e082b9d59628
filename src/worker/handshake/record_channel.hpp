#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "engine/engine.hpp"
#include "os/socket.hpp"
#include "worker/handshake/records.hpp"

namespace headway::worker {

// Carries handshake records on a socket, and never reads past one, so that the socket can be passed
// on afterwards. With the context held.
class RecordChannel {
 public:
  // `on_ready` should call `receive`, and may destroy the channel.
  RecordChannel(engine::Context& context, os::Socket socket, std::function<void()> on_ready);

  // The sides take turns, so the record before has gone. `handles` must last until this one has.
  // Throws Error.
  void send(std::vector<std::byte> record, std::vector<os::NativeHandle> handles = {});
  // Tells the other side why this one gives up, if it still listens.
  void refuse(const Error& cause) noexcept;
  // Nothing if the next record is not whole yet. Throws Error.
  [[nodiscard]] std::optional<Record> receive();

  [[nodiscard]] const os::Socket& socket() const noexcept { return socket_; }
  // Throws Error if the last record has not gone, which a new socket always has room for.
  [[nodiscard]] os::Socket release();

 private:
  void flush();

  os::Socket socket_;
  std::optional<engine::Watch> watch_;
  std::vector<std::byte> output_;
  std::vector<os::NativeHandle> output_handles_;
  Record input_;
};

}  // namespace headway::worker
