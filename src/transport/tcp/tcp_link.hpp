#pragma once

#include <cstdint>
#include <optional>

#include "base/clock.hpp"
#include "base/intrusive_list.hpp"
#include "engine/watch.hpp"
#include "os/poller.hpp"
#include "transport/link.hpp"
#include "transport/tcp/stream_buffer.hpp"

namespace headway::transport::tcp {

class TcpTransport;

// The lists that the transport keeps a link in.
struct Corked;
struct Due;
struct Stalled;

// Frames on a byte stream.
class TcpLink final : public Link,
                      public base::ListNode<Corked>,
                      public base::ListNode<Due>,
                      public base::ListNode<Stalled> {
 public:
  explicit TcpLink(TcpTransport& transport) : transport_(transport) {}
  ~TcpLink() override { shut(); }

  [[nodiscard]] Greeting greeting() const override { return {}; }
  void join(os::Socket channel, base::Bytes greeting, std::span<const os::Handle> handles) override;
  void start(FrameSink& sink) override;

  bool send(Kind kind, std::uint64_t word, base::Bytes body) noexcept override;
  bool send(Kind kind, std::uint64_t word, std::span<const base::Bytes> pieces,
            std::size_t size) noexcept override;
  [[nodiscard]] std::size_t largest_bulk() const noexcept override;
  void request_room() noexcept override;
  void expect_answer() noexcept override {}
  bool flush() noexcept override;
  void give_up() noexcept override;
  void shut() noexcept override;

 private:
  friend class TcpTransport;

  void append_header(Kind kind, std::uint64_t word, std::size_t size) noexcept;
  bool follows_a_write() const noexcept;
  std::size_t padding_for(std::size_t more, std::uintptr_t offset) const noexcept;
  bool write_through(std::span<const base::Bytes> pieces, std::size_t size, bool in_burst) noexcept;
  std::size_t note_write(const os::Moved& moved, std::size_t offered) noexcept;

  // Each returns whether anything moved.
  bool read() noexcept;
  bool attend() noexcept;
  os::Moved fill_input() noexcept;
  void parse_input() noexcept;
  void deliver_bulk(base::Bytes part) noexcept;

  void fail_later(std::error_code cause) noexcept;
  void end_lost(const os::Moved& last_read) noexcept;
  void end(std::error_code code, std::string_view reason) noexcept;

  TcpTransport& transport_;
  FrameSink* sink_ = nullptr;  // Set from `start` until `shut`.
  os::Socket socket_;

  StreamBuffer output_;
  std::size_t last_frame_ = 0;  // The size of the one that ends the output, until the next write.
  std::size_t bytes_written_ = 0;
  bool stalled_ = false;  // The socket took less than it was offered.
  bool broken_ = false;   // It will take no more.
  bool room_requested_ = false;
  std::uint32_t wary_writes_ = 0;
  std::uint64_t last_write_pass_ = ~std::uint64_t{0};
  base::Time last_write_time_;

  StreamBuffer input_;
  std::uint64_t bulk_word_ = 0;
  std::size_t bulk_left_ = 0;
  bool after_large_bulk_ = false;
  bool given_up_ = false;  // It ends as soon as a read finds nothing.
  std::error_code failure_;

  // The transport's notes.
  std::optional<engine::Watch> room_watch_;
  bool hot_ = false;
  Io interest_ = Io::none;        // None means that it is not in the poller.
  std::uint64_t heat_ = 0;        // Reads since the arming below.
  std::uint64_t heat_epoch_ = 0;  // The transport's count of armings.
  std::uint64_t last_busy_pass_ = 0;
};

}  // namespace headway::transport::tcp
