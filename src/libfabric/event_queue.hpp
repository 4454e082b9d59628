#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>
#include <vector>

#include "error_text.hpp"
#include "fabric.hpp"
#include "wait_descriptor.hpp"

namespace headway::libfabric {

// Any thread may call any member.
class EventQueue final : public Object<fid_eq> {
 public:
  EventQueue(Fabric& fabric, const fi_eq_attr& attributes, void* context);

  void add(std::uint32_t kind, std::span<const std::byte> bytes);
  void add_error(struct fid& about, int code, std::string text);

  [[nodiscard]] bool may_sleep();
  int control(int command, void* argument) { return descriptor_.control(command, argument); }

 private:
  struct Event {
    std::uint32_t kind;
    std::vector<std::byte> bytes;
  };
  struct Failure {
    struct fid* about;
    void* context;
    int code;
    std::string text;
  };

  ssize_t read(std::uint32_t* kind, void* buffer, std::size_t size, std::uint64_t flags);
  ssize_t wait(std::uint32_t* kind, void* buffer, std::size_t size, int timeout,
               std::uint64_t flags);
  ssize_t read_error(fi_eq_err_entry* entry, std::uint64_t flags);
  ssize_t write(std::uint32_t kind, const void* buffer, std::size_t size, std::uint64_t flags);
  [[nodiscard]] bool empty() const noexcept { return events_.empty() && failures_.empty(); }
  void note_change() noexcept;

  Use<Fabric> fabric_;
  WaitDescriptor descriptor_;  // Readable while there is anything.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Event> events_;
  std::deque<Failure> failures_;
  ErrorText error_text_;
};

}  // namespace headway::libfabric
